//! The draw, published so that anyone can check it: the seed's hash before the opening, and the rest after.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{JSON, Lobby, Reply, SHARED};
use crate::config::{Code, Sale};
use crate::gate::Refusal;
use crate::sale::pass::Entrant;
use crate::sale::queue::{Entrants, Lane, commitment};

#[derive(Debug, Serialize, Deserialize)]
pub struct Draw {
    pub sale: CompactString,
    /// The SHA-256 of the seed's bytes.
    pub commitment: String,
    pub seed: Option<String>,
    /// Those who joined before the opening, in the order that was drawn.
    pub order: Option<Vec<CompactString>>,
}

impl Lobby {
    pub(super) async fn draw(&self, sale: &Sale) -> Result<Reply, Refusal> {
        let queue = self.queue(sale)?;
        let seed = self.gate.controls.load().secrets_of(&sale.name).ok_or(Code::StoreUnavailable)?.seed;
        let draw = Draw { sale: sale.name.clone(), commitment: commitment(&seed), seed: None, order: None };
        if queue.index.read().admissions.is_none() {
            return Ok(Reply::new(JSON, SHARED, serde_json::to_vec(&draw).unwrap_or_default()));
        }
        let mut published = queue.published.lock().await;
        if published.as_ref().is_none_or(|(of, _)| *of != draw.commitment) {
            let order = self.gate.ledger.read(|book| {
                let ranks = &queue.index.read().ranks;
                let mut order = vec![Default::default(); ranks.len()];
                let entrants = Entrants { book, sale: &sale.name, lane: Lane::Public }.from(0);
                entrants.zip(ranks).for_each(|((entrant, _), rank)| order[*rank as usize] = entrant);
                order
            });
            let (of, sale) = (draw.commitment, draw.sale);
            let json = tokio::task::spawn_blocking(move || publish(&sale, &seed, &order)).await;
            *published = Some((of, json.map_err(|_| Code::Overloaded)?.into()));
        }
        Ok(Reply::new(JSON, "public, max-age=60", published.as_ref().map(|(_, json)| json.clone()).unwrap_or_default()))
    }
}

/// A `Draw` as JSON, written by hand: for a million entrants, a string each and a growing buffer cost more than the queue.
fn publish(sale: &str, seed: &[u8; 32], order: &[Entrant]) -> String {
    let (commitment, seed) = (commitment(seed), hex::encode(seed));
    let mut json = format!(r#"{{"sale":"{sale}","commitment":"{commitment}","seed":"{seed}","order":["#);
    json.reserve_exact(order.len() * (2 * size_of::<Entrant>() + r#""","#.len()) + "]}".len());
    for (index, entrant) in order.iter().enumerate() {
        json.extend([if index == 0 { "\"" } else { ",\"" }, &hex::encode(entrant), "\""]);
    }
    json + "]}"
}
