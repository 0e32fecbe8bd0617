//! Checks a solved captcha by the `siteverify` protocol of Turnstile, hCaptcha and reCAPTCHA. When in doubt it refuses.

use std::net::IpAddr;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::clock;
use crate::config::{Captcha, Code};
use crate::telemetry::Sampler;
use crate::upstream::socket::tls_connector;

pub const AT_ONCE: usize = 256;
const MAX_SOLUTION: usize = 16 * 1024;
const MAX_ANSWER: usize = 64 * 1024;
/// reCAPTCHA v3 passes everyone and gives a score. This is the threshold that its guide suggests.
const LEAST_SCORE: f64 = 0.5;

pub struct Verifier {
    turns: Semaphore,
    tls: OnceCell<TlsConnector>,
}

#[derive(Deserialize)]
struct Answer {
    success: bool,
    hostname: Option<String>,
    score: Option<f64>,
    #[serde(default, rename = "error-codes")]
    errors: Vec<String>,
}

impl Default for Verifier {
    fn default() -> Self {
        Self { turns: Semaphore::new(AT_ONCE), tls: OnceCell::new() }
    }
}

impl Verifier {
    pub async fn verify(&self, settings: &Captcha, solution: &[u8], client: IpAddr) -> Result<(), Code> {
        static LOG: Sampler = Sampler::every_seconds(5);
        if solution.is_empty() || solution.len() > MAX_SOLUTION {
            return Err(Code::CaptchaFailed);
        }
        let _turn = self.turns.try_acquire().map_err(|_| Code::Overloaded)?;
        let asked = tokio::time::timeout(settings.timeout, self.ask(settings, solution, client)).await;
        let answer = asked.context("it did not answer in time").flatten().map_err(|error| {
            if LOG.is_due(clock::now()) {
                tracing::error!(error = format!("{error:#}"), "the captcha's provider cannot check solutions");
            }
            Code::Overloaded
        })?;
        let is_ours = |host: &String| settings.hostnames.iter().any(|ours| ours.eq_ignore_ascii_case(host));
        let is_solved = answer.success
            && (settings.hostnames.is_empty() || answer.hostname.as_ref().is_some_and(is_ours))
            // hCaptcha's score, where it gives one, runs the other way.
            && (settings.widget.class != "g-recaptcha" || answer.score.is_none_or(|score| score >= LEAST_SCORE));
        if is_solved { Ok(()) } else { Err(Code::CaptchaFailed) }
    }

    async fn ask(&self, settings: &Captcha, solution: &[u8], client: IpAddr) -> anyhow::Result<Answer> {
        let (url, client) = (&settings.verify_url, client.to_string());
        let fields =
            [("secret", settings.secret.0.as_bytes()), ("response", solution), ("remoteip", client.as_bytes())];
        // Without its site key, hCaptcha accepts a solution from any site of the same account.
        let site = (settings.widget.class == "h-captcha").then_some(("sitekey", settings.site_key.as_bytes()));
        let form = fields
            .into_iter()
            .chain(site)
            .map(|(name, value)| format!("{name}={}", percent_encode(value, NON_ALPHANUMERIC)));
        let request = Request::post(url.path_and_query().map_or("/", |target| target.as_str()))
            .header(header::HOST, url.authority().map_or("", |host| host.as_str()))
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Full::new(Bytes::from(form.collect::<Vec<_>>().join("&"))))?;

        let (host, is_tls) =
            (url.host().unwrap_or_default().trim_matches(['[', ']']), url.scheme_str() == Some("https"));
        let stream = TcpStream::connect((host, url.port_u16().unwrap_or(if is_tls { 443 } else { 80 }))).await?;
        let stream = if is_tls {
            let tls = self.tls.get_or_try_init(async || tls_connector()).await?;
            Either::Left(Box::new(tls.connect(host.to_owned().try_into()?, stream).await?))
        } else {
            Either::Right(stream)
        };
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
        let (parts, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(anyhow::Error::from_boxed)?.to_bytes();
        let answer: Answer = serde_json::from_slice(&body).with_context(|| format!("it answered {}", parts.status))?;
        // These are not the visitor's doing.
        let is_ours = |code: &&String| code.contains("secret") || code.contains("sitekey") || *code == "internal-error";
        ensure!(!answer.errors.iter().any(|code| is_ours(&code)), "it answered {:?}", answer.errors);
        ensure!(parts.status.is_success() || !answer.success, "it answered {}", parts.status);
        Ok(answer)
    }
}
