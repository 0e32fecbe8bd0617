//! A request, described in JSON, for the gate to explain.

use std::net::IpAddr;

use axum::Json;
use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::Shared;
use super::failure::{Failure, Input, Reply};
use crate::config::Config;
use crate::filter::client_address;
use crate::gate::{Explanation, Visit};
use crate::php::{Head, Target};
use crate::upstream::Inflow;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Described {
    pub method: String,
    pub target: String,
    #[serde(default)]
    pub headers: Vec<(String, String)>,
    #[serde(default)]
    pub body_base64: String,
    pub client: Option<IpAddr>,
}

impl Described {
    pub fn into_visit(self, config: &Config) -> anyhow::Result<Box<Visit>> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            headers.try_append(HeaderName::try_from(name)?, HeaderValue::try_from(value)?)?;
        }
        // As if Nginx had passed it on from this machine.
        let forwarded = client_address([127, 0, 0, 1].into(), &headers, &config.trusted_proxies);
        let client = self.client.map_or(forwarded, |client| client.to_canonical());
        let mut head = Head::new(self.method.parse()?, Target::split(self.target.into()), headers, client);
        head.join_cookies();
        Ok(Visit::new(head, Inflow::Whole(Bytes::from(BASE64_STANDARD.decode(self.body_base64)?))))
    }
}

pub(super) async fn explain(State(admin): Shared, input: Input<Described>) -> Reply<Explanation> {
    let visit = input?.0.into_visit(&admin.gate.rules().config).map_err(|error| Failure::invalid(error.to_string()))?;
    Ok(Json(admin.gate.explain(visit).await))
}
