//! A request that waits for a purchase's answer.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, header};
use http_body_util::{Either, Full};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::{Refusal, Served};
use crate::config::Code;
use crate::telemetry::RequestOutcome;

pub type Answer = Result<(RequestOutcome, Arc<Response<Bytes>>), Refusal>;

/// Who may have one purchase's answer. A browser drops its first click for the second, which then needs any session
/// that the reply begins. So the whole answer goes to the earliest request that is still there.
#[derive(Clone)]
pub struct Delivery {
    /// Tokio's mutex is handed on in order of arrival.
    is_done: Arc<Mutex<bool>>,
    /// The others get it too, without its cookies.
    pub is_shared: bool,
}

pub struct Follower {
    answer: watch::Receiver<Option<Answer>>,
    delivery: Delivery,
    turn: Option<OwnedMutexGuard<bool>>,
}

impl Delivery {
    pub fn new(is_shared: bool) -> Self {
        Self { is_done: Arc::default(), is_shared }
    }

    pub fn follower(&self, answer: watch::Receiver<Option<Answer>>) -> Follower {
        Follower { answer, turn: self.is_done.clone().try_lock_owned().ok(), delivery: self.clone() }
    }
}

impl Follower {
    pub async fn answer(mut self) -> Served {
        let mut is_done = match self.turn {
            Some(turn) => turn,
            None => self.delivery.is_done.lock_owned().await,
        };
        let answer = self.answer.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
        let (mut outcome, reply) = answer.unwrap_or(Err(Code::OutcomeUnknown.into()))?;
        let mut reply = Arc::unwrap_or_clone(reply);
        if std::mem::replace(&mut *is_done, true) {
            if !self.delivery.is_shared {
                return Err(Code::BuyerLimit.into());
            }
            reply.headers_mut().remove(header::SET_COOKIE);
            outcome = RequestOutcome::Repeat;
        }
        Ok((outcome, reply.map(|body| Either::Left(Full::new(body)))))
    }
}
