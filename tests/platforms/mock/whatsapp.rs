//! The Graph API of the WhatsApp Cloud, and the bodies of its webhooks.

use ring::hmac;
use serde_json::{Value, json};

use super::*;

pub const RULES: Rules = Rules { name: "whatsapp", api, socket: |_, _, _| {} };
pub const NUMBER: &str = "900";
pub const PHONE: &str = "15550100";
pub const OWNER: &str = "US.1001";

/// A text from the owner, changed by `more`.
pub fn message(id: &str, body: &str, more: Value) -> Value {
    let message = json!({
        "id": format!("wamid.{id}"), "from": PHONE, "from_user_id": OWNER, "timestamp": "1767225600",
        "type": "text", "text": {"body": body},
    });
    with(message, more)
}

/// A webhook's body, with spaces that a copy made by parsing it would lack.
pub fn update(more: Value) -> String {
    let value = json!({
        "messaging_product": "whatsapp",
        "metadata": {"display_phone_number": "15550199", "phone_number_id": NUMBER},
        "contacts": [{"profile": {"name": "Owner"}, "wa_id": PHONE, "user_id": OWNER}],
    });
    let entry = json!({"id": "1", "changes": [{"field": "messages", "value": with(value, more)}]});
    format!("{:#}", json!({"object": "whatsapp_business_account", "entry": [entry]}))
}

pub fn signature(body: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), body.as_bytes());
    tag.as_ref().iter().fold("sha256=".into(), |hex, byte| format!("{hex}{byte:02x}"))
}

pub fn rate_limit() -> Trouble {
    Trouble::Answer(error(400, 131_056, "pair rate limit hit"))
}

fn error(status: u16, code: u32, message: &str) -> HttpResponse {
    let error =
        json!({"message": message, "type": "OAuthException", "code": code, "fbtrace_id": "A"});
    HttpResponse::json(status, json!({"error": error}))
}

fn api(state: &mut State, call: &Call) -> Result<HttpResponse, HttpResponse> {
    if call.header("authorization") != format!("Bearer {TOKEN}") {
        let repeated = format!("Malformed access token {}", call.header("authorization"));
        return Ok(error(401, 190, &repeated));
    }
    let (params, invalid) = (&call.params, || Err(error(400, 100, "Invalid parameter")));
    let (kind, to) = (text(&params["type"]), text(&params["to"]));
    let body = text(&params["text"]["body"]);
    match call.parts()[..] {
        ["GET", "file"] => Ok(HttpResponse::new(200, "image/png", PNG)),
        ["GET", "61"] => ok(json!({"url": format!("{}/file", state.url), "file_size": "18"})),
        _ if params["messaging_product"] != "whatsapp" => invalid(),
        ["POST", NUMBER, "media"] if params["file"].is_object() => ok(json!({"id": "62"})),
        ["POST", NUMBER, "messages"] if params["status"] == "read" => ok(json!({"success": true})),
        ["POST", NUMBER, "messages"] => {
            let is_number = to.chars().all(|c| c.is_ascii_digit() || c == '+');
            if !is_number || !params[kind].is_object() || body.encode_utf16().count() > 4096 {
                return invalid();
            }
            let chat = params["recipient"].as_str().unwrap_or(to);
            ok(json!({
                "messaging_product": "whatsapp",
                "contacts": [{"input": chat, "wa_id": PHONE, "user_id": OWNER}],
                "messages": [{"id": format!("wamid.sent{}", state.show(chat, body, params))}],
            }))
        }
        _ => invalid(),
    }
}
