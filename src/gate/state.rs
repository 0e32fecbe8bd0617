//! A whole sale's state, in one word.

use super::{Gate, Rules};
use crate::config::Sale;
use crate::sale::{Millis, Phase};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SaleState {
    Upcoming,
    Open,
    AllHeld,
    SoldOut,
    Paused,
    Closed,
}

impl SaleState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Upcoming => "upcoming",
            Self::Open => "open",
            Self::AllHeld => "all_held",
            Self::SoldOut => "sold_out",
            Self::Paused => "paused",
            Self::Closed => "closed",
        }
    }
}

impl Gate {
    pub fn sale_state(&self, rules: &Rules, sale: &Sale, now: Millis) -> SaleState {
        let supplies = || rules.listings_of(&sale.name).iter().map(|listing| listing.line.shelf.supply());
        match sale.schedule.phase(now) {
            Phase::Upcoming => SaleState::Upcoming,
            Phase::Closed => SaleState::Closed,
            Phase::Open if self.check_selling(&self.controls.load(), &sale.name, now).is_err() => SaleState::Paused,
            Phase::Open if supplies().any(|supply| supply.available > 0) => SaleState::Open,
            Phase::Open if supplies().any(|supply| supply.any_held()) => SaleState::AllHeld,
            Phase::Open => SaleState::SoldOut,
        }
    }
}
