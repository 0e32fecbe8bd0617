//! How the API says no.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::store::Unavailable;

#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

pub type Reply<T> = Result<Json<T>, Failure>;
/// A JSON body, whose mistakes `?` turns into a `Failure`.
pub type Input<T> = Result<Json<T>, JsonRejection>;

impl Failure {
    pub fn invalid(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }

    pub fn not_found(why: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, why.into())
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self(StatusCode::CONFLICT, why.into())
    }

    pub fn internal(error: impl std::fmt::Display) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

/// Axum refuses a bad path, query or method in plain text.
pub async fn in_json(response: Response) -> Response {
    const LONGEST: usize = 4096;
    let status = response.status();
    if status.is_success() || response.headers().get(header::CONTENT_TYPE).is_some_and(|is| is == "application/json") {
        return response;
    }
    let text = axum::body::to_bytes(response.into_body(), LONGEST).await.unwrap_or_default();
    let why = if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    Failure(status, why).into_response()
}

impl From<Unavailable> for Failure {
    fn from(_: Unavailable) -> Self {
        let why = "the ledger is unavailable or frozen; `stockgate status` says why, and whether the change was made";
        Self(StatusCode::SERVICE_UNAVAILABLE, why.into())
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({"error": self.1}))).into_response()
    }
}
