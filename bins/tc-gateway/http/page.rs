//! The web chat's files, which are built in.

use axum::{Router, http::header, routing::get};

/// The page loads nothing but its own files, and no string can become markup in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 6] = [
    ("/", HTML, include_str!("../page/index.html")),
    ("/chat", HTML, include_str!("../page/index.html")),
    ("/page/chat.css", "text/css; charset=utf-8", include_str!("../page/chat.css")),
    ("/page/chat.js", SCRIPT, include_str!("../page/chat.js")),
    ("/page/socket.js", SCRIPT, include_str!("../page/socket.js")),
    ("/page/transcript.js", SCRIPT, include_str!("../page/transcript.js")),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, content)))
    })
}
