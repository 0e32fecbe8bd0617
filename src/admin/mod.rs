//! The operator's API, on a listener of its own.

pub mod status;
pub mod token;

use std::path::Path;
use std::sync::Arc;

use axum::extract::{self, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use self::status::Status;
use self::token::Token;
use crate::gate::Gate;
use crate::sale::{Member, roster};

pub struct Admin {
    gate: Arc<Gate>,
    token: Token,
}

type Shared = State<Arc<Admin>>;

impl Admin {
    pub fn new(gate: Arc<Gate>, state_dir: &Path) -> anyhow::Result<Self> {
        Ok(Self { gate, token: Token::read_or_create(state_dir)? })
    }

    pub fn router(self) -> Router {
        let admin = Arc::new(self);
        Router::new()
            .route("/api/sales", get(async |State(admin): Shared| Json(Status::of(&admin.gate))))
            .route("/api/gates/{gate}/vouch", post(vouch))
            .route_layer(middleware::from_fn_with_state(admin.clone(), require_token))
            .route("/livez", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .with_state(admin)
    }
}

async fn require_token(State(admin): Shared, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && admin.token.is(token)) {
        return next.run(request).await;
    }
    let why = "Send \"Authorization: Bearer TOKEN\", with the token from admin.token in state_dir.\n";
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response()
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

async fn vouch(State(admin): Shared, extract::Path(gate): extract::Path<String>) -> (StatusCode, String) {
    let ledger = &admin.gate.ledger;
    if ledger.read(|book| book.get(&Member::id(&gate)).is_none()) {
        return (
            StatusCode::NOT_FOUND,
            format!("no gate named {gate} is on the roster; `stockgate status` lists them"),
        );
    }
    match ledger.update(|book, now| roster::vouch(book, &gate, now)).await {
        Ok(_) => {
            tracing::info!(action = "vouch", gate, "operator");
            (StatusCode::OK, "{}".into())
        }
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the ledger is unavailable".into()),
    }
}
