//! The operator's API, on a listener of its own. `docs/admin-api.md` describes it.

mod alarms;
mod archive;
pub mod bans;
mod dashboard;
pub mod explain;
mod failure;
mod metrics;
mod orders;
mod reload;
pub mod reservations;
pub mod status;
pub mod stock;
pub mod switches;
pub mod token;

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use self::failure::Failure;
use self::token::Token;
use crate::config::Sources;
use crate::gate::Gate;

/// Room for a sheet of a million items.
const MAX_BODY: usize = 64 << 20;
const HEAVIEST_SHOWN: usize = 10;

pub struct Admin {
    gate: Arc<Gate>,
    token: Token,
    sources: Sources,
    /// Held during a reload.
    reloading: tokio::sync::Mutex<()>,
    last_reload_failed: std::sync::atomic::AtomicBool,
}

type Shared = State<Arc<Admin>>;

impl Admin {
    pub fn new(gate: Arc<Gate>, sources: Sources) -> anyhow::Result<Arc<Self>> {
        let token = Token::read_or_create(&gate.rules().config.control.state_dir)?;
        Ok(Arc::new(Self { gate, token, sources, reloading: Default::default(), last_reload_failed: false.into() }))
    }

    pub fn router(self: Arc<Self>) -> Router {
        Router::new()
            .route("/api/sales", get(status::show))
            .route("/api/sales/{sale}/stock", post(stock::change))
            .route("/api/sales/{sale}/archive", post(archive::archive))
            .route("/api/live", get(live))
            .route("/api/switches", post(switches::change))
            .route("/api/doubts", get(reservations::doubts))
            .route("/api/winners", get(reservations::winners))
            .route("/api/reservations/{id}/resolve", post(reservations::resolve))
            .route("/api/cancel", post(reservations::cancel))
            .route("/api/orders", post(orders::report))
            .route("/api/bans", get(bans::list).post(bans::impose))
            .route("/api/unban", post(bans::lift))
            .route("/api/gates/{gate}/vouch", post(switches::vouch))
            .route("/api/reload", post(async |State(admin): Shared| admin.reload().await.map(|()| Json(json!({})))))
            .route("/api/explain", post(explain::explain))
            .route_layer(middleware::from_fn_with_state(self.clone(), authorise))
            .layer(DefaultBodyLimit::max(MAX_BODY))
            .merge(dashboard::router())
            .route("/metrics", get(metrics::show))
            .route("/livez", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .with_state(self)
    }
}

async fn authorise(State(admin): Shared, request: Request, next: Next) -> Response {
    if is_from_another_site(request.headers()) {
        return Failure(StatusCode::FORBIDDEN, "requests from another site's page are refused".into()).into_response();
    }
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if !given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && admin.token.is(token)) {
        let why = "send \"Authorization: Bearer TOKEN\", with the token from admin.token in state_dir";
        return ([(header::WWW_AUTHENTICATE, "Bearer")], Failure(StatusCode::UNAUTHORIZED, why.into())).into_response();
    }
    if request.body().size_hint().lower() > MAX_BODY as u64 {
        let why = format!("a body is at most {} MiB", MAX_BODY >> 20);
        return Failure(StatusCode::PAYLOAD_TOO_LARGE, why).into_response();
    }
    // A client that hangs up must not leave a change half made, or unlogged.
    let mut response = match tokio::spawn(next.run(request)).await {
        Ok(response) => failure::in_json(response).await,
        Err(panic) => Failure::internal(panic).into_response(),
    };
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// Sec-Fetch-Site is right even behind a proxy that rewrites Host, but browsers send it only to secure or local hosts.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host")),
        (None, None) => false,
    }
}

async fn readiness(State(admin): Shared) -> (StatusCode, &'static str) {
    if admin.gate.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if !admin.gate.ledger.is_selling() {
        (StatusCode::SERVICE_UNAVAILABLE, "the ledger is unavailable\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

#[derive(Deserialize)]
struct LiveQuery {
    #[serde(default)]
    after: i64,
}

async fn live(State(admin): Shared, Query(query): Query<LiveQuery>) -> Json<Value> {
    let telemetry = &admin.gate.telemetry;
    let heaviest = telemetry.addresses.heaviest(HEAVIEST_SHOWN).into_iter();
    let addresses: Vec<_> = heaviest.map(|(address, count)| json!({"address": address, "requests": count})).collect();
    Json(json!({"samples": telemetry.samples_after(query.after), "addresses": addresses}))
}
