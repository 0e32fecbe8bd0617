//! Calls the admin API of a running gate.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;

use crate::admin::token::Token;
use crate::config::{Address, Sources};
use crate::upstream::socket;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    address: Address,
    token: Token,
    runtime: tokio::runtime::Runtime,
}

impl Client {
    pub fn new(sources: &Sources) -> anyhow::Result<Self> {
        // A file that is not even TOML must not keep an operator from pausing the sale.
        let is_given = |key: &str| sources.overrides.iter().any(|given| given.key == key);
        let file = sources.file.clone().filter(|_| !(is_given("admin") && is_given("state_dir")));
        let control = Sources { file, ..sources.clone() }.load_control().map_err(|report| {
            anyhow!("{report}\n\nTo reach a running gate without the file, give both --admin and --state-dir.")
        })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { token: Token::read(&control.state_dir)?, address: control.admin, runtime })
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn is_reachable(&self) -> bool {
        self.block_on(socket::connect(&self.address)).is_ok()
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        Ok(serde_json::from_slice(&self.get_bytes(path)?)?)
    }

    pub fn get_bytes(&self, path: &str) -> anyhow::Result<Bytes> {
        self.call(Method::GET, path, Vec::new())
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &(impl serde::Serialize + ?Sized)) -> anyhow::Result<T> {
        Ok(serde_json::from_slice(&self.call(Method::POST, path, serde_json::to_vec(body)?)?)?)
    }

    fn call(&self, method: Method, path: &str, body: Vec<u8>) -> anyhow::Result<Bytes> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, "localhost")
            .header(header::AUTHORIZATION, self.token.bearer())
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::from(body)))?;
        let answer = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, self.exchange(request)).await });
        answer.with_context(|| format!("the gate at {} did not answer", self.address))?
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> anyhow::Result<Bytes> {
        let address = &self.address;
        let socket = socket::connect(address).await.with_context(|| format!("no gate is running at {address}"))?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        let (parts, body) = sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        match parts.status {
            status if status.is_success() => Ok(body),
            http::StatusCode::UNAUTHORIZED => {
                bail!("the gate at {address} refused the token; it has another state_dir")
            }
            status => {
                let failure: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
                bail!(
                    "{}",
                    failure["error"].as_str().map_or_else(|| format!("{address} answered {status}"), Into::into)
                )
            }
        }
    }
}
