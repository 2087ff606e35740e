//! The call behind `argocd app diff --local --server-side-generate`.

use std::{path::Path, time::Duration};

use futures::stream;
use prost::Message;

use super::super::{Rendered, Upload, block_on, grpc};
use super::{App, RepoServer, wire};

/// Each message of the stream holds one of these.
#[derive(Message)]
struct Part {
    #[prost(message, tag = "1")]
    request: Option<wire::Request>,
    #[prost(message, tag = "2")]
    metadata: Option<Metadata>,
    #[prost(message, tag = "3")]
    chunk: Option<Chunk>,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    checksum: String,
}

#[derive(Message)]
struct Chunk {
    #[prost(bytes, tag = "1")]
    chunk: Vec<u8>,
}

impl RepoServer {
    /// Renders the caller's own files as if they were the repo of `app`.
    pub fn local_diff(&self, app: &App, files: &Path) -> Rendered {
        let source: wire::Source = serde_json::from_value(app.source.clone()).unwrap();
        let request = wire::Request {
            repo: Some(wire::Repository { repo: source.repo_url.clone(), ..Default::default() }),
            revision: source.target_revision.clone(),
            app_name: app.name.clone(),
            namespace: app.namespace.clone(),
            source: Some(source),
            kube_version: "1.34.3".to_owned(),
            project_source_repos: vec!["*".to_owned()],
            project_name: app.project.clone(),
            ..Default::default()
        };
        let Upload { archive, checksum, .. } = Upload::folder(files);
        let parts = [
            Part { request: Some(request), ..Part::default() },
            Part { metadata: Some(Metadata { checksum }), ..Part::default() },
            Part { chunk: Some(Chunk { chunk: archive.to_vec() }), ..Part::default() },
        ];
        let method = "/repository.RepoServerService/GenerateManifestWithFiles";
        let call = grpc::call(self.channel.clone(), method, stream::iter(parts), Duration::from_secs(120));
        let answer: wire::Response = block_on(call)?;
        Ok(grpc::parse(&answer.manifests))
    }
}
