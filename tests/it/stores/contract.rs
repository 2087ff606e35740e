//! What every store must do, shown through a running sidecar.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Router, http::StatusCode};
use serde_json::{Value, json};

use super::{
    polling,
    setup::{CANARY, Setup, assert_tells, widget},
};
use crate::support::*;

/// How `avp watch` learns of a change.
#[derive(PartialEq)]
#[cfg_attr(not(feature = "default"), allow(dead_code))]
pub enum Polling {
    Never,
    Metadata,
    Read,
}

/// A store under test. Each secret has one key, named like the secret, since Google's allow no other.
pub trait Backend {
    /// Whether it keeps numbers and mappings.
    const TYPED: bool = false;
    const POLLING: Polling = Polling::Never;

    fn setup(&self) -> Setup;

    fn path(&self, name: &str) -> String;

    /// Writes a value, and gives the version that names it if the store has versions.
    fn put(&self, name: &str, value: &Value) -> Option<String>;

    /// What follows `path:` for a secret that does not exist.
    fn absent(&self) -> String {
        format!("{}#absent", self.path("absent"))
    }

    /// Settings that the store refuses, and the words for that.
    fn refused(&self) -> Option<(Setup, &'static str)>;

    /// Settings that send its reads to another HTTP server.
    fn served_by(&self, _url: &str) -> Option<Setup> {
        None
    }

    /// How often it has given out values.
    fn reads(&self) -> Option<usize> {
        None
    }
}

struct Contract<'a, B> {
    backend: &'a B,
    setup: Setup,
    sidecar: Sidecar,
}

pub fn check<B: Backend>(backend: &B) {
    backend.put("password", &json!(CANARY));
    let setup = backend.setup();
    let contract = Contract { backend, sidecar: setup.sidecar().start(), setup };
    contract.text_arrives_byte_for_byte();
    contract.types_are_kept();
    contract.a_secret_is_read_once_a_render();
    contract.every_key_can_be_asked_for();
    contract.a_default_stands_in_for_what_is_missing();
    contract.the_next_render_sees_a_new_value_and_a_version_keeps_the_old();
    contract.only_a_missing_key_counts_for_remove_missing();
    contract.a_refusal_is_told_as_one();
    contract.a_path_cannot_climb_out();
    contract.a_bad_server_fails_the_render_and_is_not_quoted();
    assert!(!contract.sidecar.log().contains(CANARY), "{}", contract.sidecar.log());
    if B::POLLING != Polling::Never {
        contract.the_doctor_logs_in();
        polling::the_watcher_sees_a_change_and_nothing_else(backend);
    }
}

/// A Secret with `remove-missing`, whose keys come from `path`.
fn lenient(path: &str, data: Value) -> Value {
    let annotations = json!({"avp.kubernetes.io/path": path, "avp.kubernetes.io/remove-missing": "true"});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "annotations": annotations}, "stringData": data})
}

impl<B: Backend> Contract<'_, B> {
    fn placeholder(&self, name: &str) -> String {
        format!("<path:{}#{name}>", self.backend.path(name))
    }

    fn render(&self, manifest: &Value) -> Result<Value, String> {
        let rendered = self.sidecar.client("avp").generate(&self.setup.upload(manifest));
        rendered.map(|mut objects| objects.remove(0)).map_err(|status| status.message().to_owned())
    }

    #[track_caller]
    fn fill(&self, spec: impl Into<Value>) -> Value {
        self.render(&widget(spec)).unwrap()["spec"].take()
    }

    fn text_arrives_byte_for_byte(&self) {
        for (name, text) in [("awkward", " \"quoted\" \\ é🔑: #x\r\n<path:a#b>\n\n"), ("digits", "007")] {
            self.backend.put(name, &json!(text));
            assert_eq!(self.fill(self.placeholder(name)), text);
        }
    }

    fn types_are_kept(&self) {
        let values = if B::TYPED { vec![json!(3), json!(true), json!({"list": [1.5, "a"]})] } else { vec![json!("3")] };
        for value in values {
            self.backend.put("typed", &value);
            assert_eq!(self.fill(self.placeholder("typed")), value);
        }
    }

    fn a_secret_is_read_once_a_render(&self) {
        let before = self.backend.reads();
        assert_eq!(self.fill(vec![self.placeholder("password"); 20]), json!(vec![CANARY; 20]));
        assert_eq!(self.backend.reads(), before.map(|reads| reads + 1));
    }

    fn every_key_can_be_asked_for(&self) {
        let every = self.fill(format!("<path:{}#*>", self.backend.path("password")));
        assert_eq!(every["password"], CANARY);
        assert!(every.get("*").is_none());
    }

    fn a_default_stands_in_for_what_is_missing(&self) {
        for missing in [format!("{}#other", self.backend.path("password")), self.backend.absent()] {
            assert_eq!(self.fill(format!("<path:{missing} | default none>")), "none");
        }
    }

    fn the_next_render_sees_a_new_value_and_a_version_keeps_the_old(&self) {
        let version = self.backend.put("rotated", &json!("old"));
        assert_eq!(self.fill(self.placeholder("rotated")), "old");
        self.backend.put("rotated", &json!("newer"));
        assert_eq!(self.fill(self.placeholder("rotated")), "newer");
        if let Some(version) = version {
            let pinned = format!("<path:{}#rotated#{version}>", self.backend.path("rotated"));
            assert_eq!(self.fill(json!([pinned, self.placeholder("rotated")])), json!(["old", "newer"]));
        }
    }

    fn only_a_missing_key_counts_for_remove_missing(&self) {
        let path = self.backend.path("password");
        assert_tells(&self.render(&widget(format!("<path:{path}#other>"))).unwrap_err(), "has no key \"other\"");
        let kept = self.render(&lenient(&path, json!({"a": "<password>", "b": "<other>"}))).unwrap();
        assert_eq!(kept["stringData"], json!({"a": CANARY}));
        let absent = json!({"a": "<password>", "b": format!("<path:{}>", self.backend.absent())});
        assert_tells(&self.render(&lenient(&path, absent)).unwrap_err(), "does not exist");
    }

    fn a_refusal_is_told_as_one(&self) {
        let Some((setup, words)) = self.backend.refused() else { return };
        let manifest = lenient(&self.backend.path("password"), json!({"a": "<password>"}));
        assert_tells(&setup.generate(&manifest).failure(), words);
        setup.refuses(&format!("<path:{}#password | default none>", self.backend.path("password")), words);
    }

    fn a_path_cannot_climb_out(&self) {
        let path = self.backend.path("password");
        for bent in [format!("../../../{path}"), format!("{path}?x=1"), format!("{path}/%2e%2e")] {
            let message = self.render(&widget(format!("<path:{bent}#password>"))).unwrap_err();
            assert_tells(&message, "error: ");
        }
    }

    fn a_bad_server_fails_the_render_and_is_not_quoted(&self) {
        let elsewhere = HttpServer::start(Router::new());
        let quoting = json!({"data": CANARY, "errors": [CANARY], "__type": CANARY, "error": {"code": CANARY}});
        let cases = [
            (200, quoting.to_string(), "error: "),
            (200, CANARY.to_owned(), "error: "),
            (400, quoting.to_string(), "does not understand (400 Bad Request)"),
            (307, String::new(), "redirect"),
            (200, " ".repeat(65 << 10), "AVP_MAX_SECRET_SIZE"),
        ];
        for (status, body, words) in cases {
            let answer = (StatusCode::from_u16(status).unwrap(), [("location", elsewhere.url().to_owned())], body);
            let server = HttpServer::start(Router::new().fallback(async move || answer));
            let Some(setup) = self.backend.served_by(server.url()) else { return };
            setup.with("AVP_MAX_SECRET_SIZE", "64KiB").refuses(&self.placeholder("password"), words);
            assert_eq!(server.requests().len(), 1, "a fault that lasts is not tried again");
        }
        assert_eq!(elsewhere.requests(), [""; 0]);
        self.a_busy_server_is_tried_again();
    }

    fn the_doctor_logs_in(&self) {
        let report = avp().envs(&self.setup.settings).arg("doctor").run().stdout;
        assert_tells(&report, &format!("ok   log in to {}", self.setup.settings["AVP_TYPE"]));
    }

    fn a_busy_server_is_tried_again(&self) {
        let asked = Arc::new(AtomicBool::new(false));
        let server =
            HttpServer::start(Router::new().fallback(async move || match asked.swap(true, Ordering::SeqCst) {
                false => (StatusCode::TOO_MANY_REQUESTS, CANARY),
                true => (StatusCode::SERVICE_UNAVAILABLE, CANARY),
            }));
        let setup = self.backend.served_by(server.url()).unwrap();
        setup.refuses(&self.placeholder("password"), "answered 503");
        assert!(server.requests().len() > 2);
    }
}
