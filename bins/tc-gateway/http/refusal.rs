//! An error as an HTTP response, in the shape that OpenAI's clients read.

use axum::{
    Json,
    http::StatusCode,
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::{Value, json};
use tc_events::{Class, Failure};

use crate::turn::Ended;

pub struct Refusal {
    status: StatusCode,
    message: String,
    class: Option<Class>,
    /// Whether a client may send the request again by itself.
    may_retry: bool,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let may_retry = matches!(status.as_u16(), 408 | 429 | 503 | 504);
        Self { status, message: message.into(), class: None, may_retry }
    }

    /// The failure of a turn, if it failed.
    pub fn of_turn(ended: &Ended) -> Option<Self> {
        let refusal = Self::from(ended.failure.clone()?);
        Some(Self { may_retry: refusal.may_retry && !ended.has_acted, ..refusal })
    }

    pub fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 | 403 => "authentication_error",
            429 => "rate_limit_error",
            ..500 => "invalid_request_error",
            _ => "server_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.class}})
    }
}

impl From<Failure> for Refusal {
    fn from(Failure { class, message, .. }: Failure) -> Self {
        let status = match class {
            Class::Usage | Class::Input | Class::Format | Class::Overflow => {
                StatusCode::BAD_REQUEST
            }
            Class::Interrupted => StatusCode::CONFLICT,
            Class::Limit | Class::Refusal | Class::Schema => StatusCode::UNPROCESSABLE_ENTITY,
            Class::Busy | Class::RateLimit => StatusCode::TOO_MANY_REQUESTS,
            // The provider refused our key; a 401 would blame the caller's token.
            Class::Auth | Class::Billing => StatusCode::BAD_GATEWAY,
            Class::Overload => StatusCode::SERVICE_UNAVAILABLE,
            Class::Timeout => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { class: Some(class), ..Self::new(status, message) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match (self.status, self.may_retry) {
            (StatusCode::UNAUTHORIZED, _) => ("www-authenticate", "Bearer"),
            (_, true) => ("retry-after", "1"),
            // OpenAI's clients would otherwise repeat every 409, 429 and 5xx.
            (_, false) => ("x-should-retry", "false"),
        };
        (self.status, AppendHeaders([advice]), Json(self.body())).into_response()
    }
}
