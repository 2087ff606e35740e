//! A chart repository on loopback. It serves each chart both ways: from an `index.yaml`, and as an OCI registry.
//!
//! The registry is the pull side of the OCI distribution specification, with Helm's media types.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::Request,
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{StatusCode, header};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Authority, HttpServer, Upload};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

#[derive(Default)]
struct Content {
    /// The media type and body at each path.
    files: HashMap<String, (&'static str, Bytes)>,
    versions: HashMap<String, Vec<Value>>,
}

pub struct ChartRepo {
    pub server: HttpServer,
    content: Arc<Mutex<Content>>,
}

impl ChartRepo {
    /// Plain HTTP, open to all.
    pub fn start() -> Self {
        let content = Arc::default();
        Self { server: HttpServer::start(router(&content, None)), content }
    }

    /// HTTPS. `login` is `user:password`.
    pub fn start_tls(authority: &Authority, login: Option<&str>) -> Self {
        let content = Arc::default();
        Self { server: HttpServer::start_tls(router(&content, login), authority), content }
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    pub fn oci_url(&self) -> String {
        format!("oci://{}/charts", self.server.address())
    }

    /// Publishes a chart with one template.
    pub fn publish(&self, name: &str, version: &str, template: &str) {
        self.publish_with(name, version, template, &[]);
    }

    /// The same, with other files. A version that is there already is replaced.
    pub fn publish_with(&self, name: &str, version: &str, template: &str, others: &[(&str, &str)]) {
        let mut chart = json!({"apiVersion": "v2", "name": name, "version": version});
        let config = chart.to_string();
        let own = [("Chart.yaml", config.as_str()), ("templates/main.yaml", template)];
        let named: Vec<_> = own.iter().chain(others).map(|(file, text)| (format!("{name}/{file}"), *text)).collect();
        let package = Upload::files(&Vec::from_iter(named.iter().map(|(file, text)| (file.as_str(), *text))));
        let mut content = self.content.lock().unwrap();
        let Content { files, versions } = &mut *content;

        let file = format!("{name}-{version}.tgz");
        files.insert(format!("/{file}"), ("application/gzip", package.archive.clone()));
        chart["urls"] = json!([file]);
        chart["digest"] = json!(package.checksum);
        let published = versions.entry(name.to_owned()).or_default();
        published.retain(|other| other["version"] != version);
        published.push(chart);
        let index = serde_yaml::to_string(&json!({"apiVersion": "v1", "entries": versions})).unwrap();
        files.insert("/index.yaml".to_owned(), ("text/yaml", index.into()));

        let root = format!("/v2/charts/{name}");
        let mut blob = |media_type, body: Bytes| {
            let descriptor = json!({"mediaType": media_type, "digest": digest(&body), "size": body.len()});
            files.insert(format!("{root}/blobs/{}", digest(&body)), (media_type, body));
            descriptor
        };
        let config = blob("application/vnd.cncf.helm.config.v1+json", config.into());
        let layer = blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", package.archive);
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]});
        let manifest = Bytes::from(manifest.to_string());
        for reference in [version, &digest(&manifest)] {
            files.insert(format!("{root}/manifests/{reference}"), (MANIFEST, manifest.clone()));
        }
        let tags: Vec<_> = versions[name].iter().map(|chart| &chart["version"]).collect();
        let tags = json!({"name": format!("charts/{name}"), "tags": tags}).to_string();
        files.insert(format!("{root}/tags/list"), ("application/json", tags.into()));
        files.insert("/v2/".to_owned(), ("application/json", "{}".into()));
    }
}

fn digest(body: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(body)))
}

fn router(content: &Arc<Mutex<Content>>, login: Option<&str>) -> Router {
    let (content, login) = (content.clone(), login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login))));
    Router::new().fallback(async move |request: Request| answer(&content.lock().unwrap(), login.as_deref(), &request))
}

fn answer(content: &Content, login: Option<&str>, request: &Request) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    if login.is_some() && given != login {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="charts""#)]).into_response();
    }
    let Some((media_type, body)) = content.files.get(request.uri().path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    ([("content-type", *media_type), ("docker-content-digest", &digest(body))], body.clone()).into_response()
}
