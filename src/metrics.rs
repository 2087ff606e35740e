//! `/metrics` and `/healthz`.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use prometheus_client::{encoding::text::encode, registry::Registry};
use tokio::net::TcpListener;

use crate::diagnostic::Diagnostic;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Binds now, and answers in the background. As in Go, `:8080` means every interface.
pub(crate) async fn serve(address: &str, registry: Registry) -> Result<(), Diagnostic> {
    let listener = match address.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port) => {
            let any = [std::net::Ipv6Addr::UNSPECIFIED.into(), std::net::Ipv4Addr::UNSPECIFIED.into()];
            TcpListener::bind(any.map(|ip| std::net::SocketAddr::new(ip, port)).as_slice()).await
        }
        None => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(|error| {
        Diagnostic::config(format!("cannot listen on {address}: {error}"))
            .help("give --metrics-address a free HOST:PORT")
    })?;
    let registry = Arc::new(registry);
    let metrics = move || async move {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        ([(CONTENT_TYPE, OPEN_METRICS)], text)
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/healthz", get(|| async { "ok\n" }));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}
