//! An API server in trouble: each render is right, or a clear error.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, http::StatusCode};
use rustix::process::Signal;

use super::*;

const TEXTS: [&str; 1] = ["<path:db#password>"];

#[test]
fn a_stalled_or_dead_api_server_fails_the_render_and_the_next_one_after_it_is_back_succeeds() {
    let mut cluster = Cluster::start();
    cluster.put_secret("default", "db", &[("password", CANARY)]);
    let account = cluster.secret_reader("default");
    let sidecar = Sidecar::avp().kubernetes(&account.kubeconfig, "default").env("AVP_STORE_TIMEOUT", "2s").start();
    let render = || sidecar.client("avp").generate(&upload(&TEXTS));
    assert_eq!(first(&render().unwrap()), CANARY);

    cluster.api_server().signal(Signal::STOP);
    assert_says(render().unwrap_err().message(), &["no answer for Secret default/db within 2s", "AVP_STORE_TIMEOUT"]);
    cluster.api_server().signal(Signal::CONT);
    assert_eq!(first(&render().unwrap()), CANARY);

    cluster.api_server().kill();
    let status = render().unwrap_err();
    assert_says(status.message(), &["cannot reach the Kubernetes API server 127.0.0.1"]);
    cluster.restart();
    assert_eq!(first(&render().unwrap()), CANARY);
    assert!(!sidecar.log().contains(CANARY));
}

/// A stand-in for the API server, which the real one cannot be made to be: it gives `status` and `body` that many
/// times, and then the Secret.
fn troubled(times: usize, status: StatusCode, body: &str) -> (HttpServer, Command) {
    let (count, body, authority) = (Arc::new(AtomicUsize::new(0)), body.to_owned(), Authority::new());
    let answer = move || async move {
        let secret = json!({"metadata": {"resourceVersion": "1"}, "data": {"password": "b2s="}});
        if count.fetch_add(1, Ordering::Relaxed) < times {
            (status, body)
        } else {
            (StatusCode::OK, secret.to_string())
        }
    };
    let server = HttpServer::start_tls(Router::new().fallback(answer), &authority);
    let command = generate(&kubeconfig_for(server.url(), &authority), "argocd");
    (server, command)
}

#[test]
fn a_429_or_503_is_tried_again() {
    for status in [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE] {
        let (server, mut command) = troubled(2, status, "");
        assert_eq!(first(&fill(&mut command, &TEXTS).objects()), "ok");
        assert_eq!(server.requests().len(), 3);
    }
}

#[test]
fn a_server_that_stays_overloaded_is_not_asked_for_every_secret() {
    let (server, mut command) = troubled(usize::MAX, StatusCode::TOO_MANY_REQUESTS, CANARY);
    let texts: Vec<_> = (0..200).map(|index| format!("<path:db-{index}#password>")).collect();
    let message = fill(&mut command, &texts.iter().map(String::as_str).collect::<Vec<_>>()).failure();
    assert_says(&message, &["429 Too Many Requests"]);
    assert_eq!(message.matches("error:").count(), 1, "{message}");
    assert!(server.requests().len() <= 16 * 6, "{}", server.requests().len());
}

#[test]
fn an_answer_that_is_no_secret_is_not_quoted() {
    let body = json!({"metadata": {"resourceVersion": "1"}, "data": CANARY}).to_string();
    let (_server, mut command) = troubled(usize::MAX, StatusCode::OK, &body);
    assert_says(&fill(&mut command, &TEXTS).failure(), &["is not a Kubernetes object"]);
}
