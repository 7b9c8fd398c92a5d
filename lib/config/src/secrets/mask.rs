//! Settings, made fit to be shown.

use serde_json::Value;
use url::Url;

use super::{MARK, is_secret_setting};

/// Hides each secret in `settings`, however short, and leaves where it comes from to be seen.
///
/// Headers, a server's variables, and a URL's login and query may be secrets under any name.
pub fn mask(settings: &mut Value) {
    walk(settings, false);
}

/// Whether a secret's text only names a variable.
pub fn is_variable(text: &str) -> bool {
    text.trim_start_matches("Bearer ").starts_with("${") && text.ends_with('}')
}

fn walk(value: &mut Value, is_secret: bool) {
    match value {
        Value::String(text) if is_secret && !is_variable(text) => *text = MARK.into(),
        Value::String(text) => mask_url(text),
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, is_secret)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                match (name.as_str(), inner) {
                    ("headers" | "env", Value::Object(named)) => {
                        named.values_mut().for_each(|it| walk(it, true));
                    }
                    ("command", Value::Array(words)) if is_secret => {
                        words.iter_mut().skip(1).for_each(|word| walk(word, true));
                    }
                    (name, inner) => walk(inner, is_secret_setting(name)),
                }
            }
        }
        _ => {}
    }
}

fn mask_url(text: &mut String) {
    let Some(mut url) = Url::parse(text).ok().filter(Url::has_host) else { return };
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.query().is_some() {
        // Only a URL that can have no login refuses these.
        let _ = url.set_password(None).and(url.set_username(""));
        url.set_query(url.query().and(Some(MARK)));
        let login = if has_login { format!("://{MARK}@") } else { "://".into() };
        *text = url.as_str().replacen("://", &login, 1);
    }
}
