//! `[records]`: the shop's own orders.

use std::time::Duration;

use super::buyer::Url;
use super::section::Section;
use super::{Ask, value};
use crate::sale::records::OrderStatus;

#[derive(Debug)]
pub struct Records {
    pub database: Option<Url>,
    /// The first whose tables exist is the one.
    pub queries: Vec<String>,
    pub every: Duration,
    pub absent_after: Duration,
    /// `None` is an order that was never placed, such as a draft.
    statuses: Vec<(String, Option<OrderStatus>)>,
    /// How long an order may stay unpaid, and the request that then cancels it.
    pub unpaid: Option<(Duration, Ask)>,
}

impl Records {
    /// The database and the queries, if the gate is to read the records.
    pub fn source(&self) -> Option<(&str, &[String])> {
        self.database.as_ref().filter(|_| !self.queries.is_empty()).map(|url| (&*url.0, &*self.queries))
    }

    /// `None` for a status that the config does not list.
    pub fn status(&self, given: &str) -> Option<Option<OrderStatus>> {
        self.statuses.iter().find(|(name, _)| name.eq_ignore_ascii_case(given.trim())).map(|(_, status)| *status)
    }

    pub(super) fn read(section: &Section) -> Option<Self> {
        let database = section.secret("database", "database_file");
        if database.as_ref().is_some_and(|url| !url.starts_with("mysql://") && !url.starts_with("mariadb://")) {
            section.error("database", "bad value for `database`", "write \"mysql://USER:PASSWORD@HOST:3306/NAME\"");
        }
        let prefix = section.optional("prefix", value::text).unwrap_or_default();
        let query = |node: &_| value::text(node).map(|query| query.replace("${prefix}", &prefix));
        let queries = section.list("query", query).unwrap_or_default();
        let every = section.or_default("every", "10s", value::duration);
        let absent_after = section.or_default("absent_after", "5m", value::duration);

        let mut statuses: Vec<(String, _)> = Vec::new();
        let meanings = [Some(OrderStatus::Sold), Some(OrderStatus::Unpaid), Some(OrderStatus::Cancelled), None];
        for (key, meaning) in ["sold", "unpaid", "cancelled", "ignored"].into_iter().zip(meanings) {
            for name in section.list(key, value::text).unwrap_or_default() {
                if statuses.iter().any(|(other, _)| other.eq_ignore_ascii_case(&name)) {
                    section.error(key, &format!("the status \"{name}\" is in two lists"), "a preset's lists count too");
                }
                statuses.push((name, meaning));
            }
        }

        let pay_within = section.optional("pay_within", value::duration);
        let read_cancel = |cancel: &Section| Ask::read(cancel, "path = \"/cancel.php?id=${order_id}\"");
        let cancel = if section.has("cancel") { section.section("cancel", read_cancel) } else { None };
        if pay_within.is_some() {
            section.require("cancel", "[records.cancel], the request that cancels an unpaid order");
            section.require("unpaid", "unpaid = [\"pending\"], the statuses of an order that waits for payment");
            section
                .require("database", "database = \"mysql://...\", since only the records show an order as cancelled");
            section.require("query", "the query that lists the shop's orders");
        }
        let (database, unpaid) = (database.map(Url), pay_within.zip(cancel));
        Some(Self { database, queries, every: every?, absent_after: absent_after?, statuses, unpaid })
    }
}
