//! Serves the dashboard's files from the binary. They hold no secrets: the page asks for the token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Only our own files run, nothing can frame the page, and the browser refuses to parse a string as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! asset {
    ($name:literal, $media_type:literal) => {
        (concat!("/dashboard/", $name), concat!($media_type, "; charset=utf-8"), include_str!($name))
    };
}

/// Path, media type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", "text/css"),
    asset!("api.js", "text/javascript"),
    asset!("bans.js", "text/javascript"),
    asset!("chart.js", "text/javascript"),
    asset!("dialog.js", "text/javascript"),
    asset!("dom.js", "text/javascript"),
    asset!("doubts.js", "text/javascript"),
    asset!("format.js", "text/javascript"),
    asset!("main.js", "text/javascript"),
    asset!("sales.js", "text/javascript"),
    asset!("site.js", "text/javascript"),
    asset!("stock.js", "text/javascript"),
    asset!("switches.js", "text/javascript"),
    asset!("traffic.js", "text/javascript"),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_FRAME_OPTIONS, "DENY"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            // An upgrade must not leave a browser with files of two versions.
            (header::CACHE_CONTROL, "no-store"),
        ];
        router.route(path, get(move || std::future::ready((headers.clone(), text))))
    })
}
