//! How the API says no.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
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
