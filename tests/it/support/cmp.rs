//! A client that calls a sidecar directly, as the repo-server would.

use std::{collections::BTreeMap, io::Write, path::Path, time::Duration};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::{Stream, StreamExt, stream};
use prost::Message;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;
use tonic::{Status, transport::Channel};

use self::proto::{Announcement, Announcements, Configuration, Manifests, Match, UploadPart, upload_part::Part};
use super::{Rendered, block_on, folder, grpc, runtime};

pub mod proto {
    tonic::include_proto!("plugin");
}

/// A packed repo, and the environment of a call. Cloning it is cheap.
#[derive(Clone)]
pub struct Upload {
    pub archive: Bytes,
    pub checksum: String,
    pub app_path: String,
    pub env: BTreeMap<String, String>,
    /// The bytes of archive in a message.
    pub piece_size: usize,
}

impl Upload {
    pub fn files(files: &[(&str, &str)]) -> Self {
        Self::folder(folder(files))
    }

    pub fn folder(root: impl AsRef<Path>) -> Self {
        let mut tar = tar::Builder::new(Vec::new());
        tar.follow_symlinks(false);
        tar.sparse(false);
        tar.append_dir_all("", root).unwrap();
        Self::tar(&tar.into_inner().unwrap())
    }

    /// A hand-made tar, not yet compressed.
    pub fn tar(tar: &[u8]) -> Self {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(tar).unwrap();
        Self::archive(gzip.finish().unwrap())
    }

    /// These very bytes, for the Application `app` at the repo's root, in the project and namespace `default`.
    pub fn archive(archive: Vec<u8>) -> Self {
        let env = [
            ("ARGOCD_APP_NAME", "app"),
            ("ARGOCD_APP_NAMESPACE", "default"),
            ("ARGOCD_APP_PROJECT_NAME", "default"),
            ("ARGOCD_APP_REVISION", "0123456789abcdef0123456789abcdef01234567"),
            ("ARGOCD_APP_SOURCE_REPO_URL", "https://git.example.com/apps.git"),
            ("ARGOCD_APP_SOURCE_PATH", "."),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", "HEAD"),
            ("ARGOCD_APP_PARAMETERS", "null"),
            ("KUBE_VERSION", "1.34.3"),
            ("KUBE_API_VERSIONS", "v1,apps/v1"),
        ];
        Self {
            checksum: hex::encode(Sha256::digest(&archive)),
            archive: archive.into(),
            app_path: ".".to_owned(),
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            piece_size: 1024,
        }
    }

    /// The app's folder in the repo.
    pub fn path(mut self, path: &str) -> Self {
        path.clone_into(&mut self.app_path);
        self.env("ARGOCD_APP_SOURCE_PATH", path)
    }

    pub fn app(self, name: &str) -> Self {
        self.env("ARGOCD_APP_NAME", name)
    }

    pub fn project(self, name: &str) -> Self {
        self.env("ARGOCD_APP_PROJECT_NAME", name)
    }

    /// A list of `{name, string | array | map}`.
    pub fn parameters(self, parameters: Value) -> Self {
        self.env("ARGOCD_APP_PARAMETERS", &parameters.to_string())
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// The messages of the call: the header, then the pieces.
    pub fn parts(&self) -> Vec<UploadPart> {
        let variable = |(name, value)| proto::Variable { name, value };
        let header = Part::Header(proto::Header {
            app_name: self.app_path.rsplit('/').next().unwrap().to_owned(),
            app_rel_path: self.app_path.clone(),
            checksum: self.checksum.clone(),
            size: self.archive.len().try_into().unwrap(),
            env: self.env.clone().into_iter().map(variable).collect(),
        });
        let piece = |chunk| Part::Piece(proto::Piece { chunk: self.archive.slice_ref(chunk) });
        let pieces = self.archive.chunks(self.piece_size).map(piece);
        [header].into_iter().chain(pieces).map(|part| UploadPart { part: Some(part) }).collect()
    }
}

/// One connection, which clones share.
#[derive(Clone)]
pub struct Cmp {
    channel: Channel,
    deadline: Duration,
}

impl Cmp {
    pub fn connect(socket: &Path) -> Self {
        Self { channel: grpc::channel(format!("unix://{}", socket.display())), deadline: Duration::from_secs(120) }
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// For other services on the socket, such as health.
    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub fn configuration(&self) -> Result<Configuration, Status> {
        block_on(self.call("CheckPluginConfiguration", stream::iter([proto::Nothing {}])))
    }

    pub fn matches(&self, upload: &Upload) -> Result<Match, Status> {
        block_on(self.call("MatchRepository", stream::iter(upload.parts())))
    }

    pub fn parameters(&self, upload: &Upload) -> Result<Vec<Announcement>, Status> {
        let answer: Announcements = block_on(self.call("GetParametersAnnouncement", stream::iter(upload.parts())))?;
        Ok(answer.parameter_announcements)
    }

    pub fn generate(&self, upload: &Upload) -> Rendered {
        block_on(self.generate_from(stream::iter(upload.parts())))
    }

    /// A render in the background. Abort it to vanish mid-call.
    pub fn start(&self, upload: &Upload) -> JoinHandle<Rendered> {
        self.start_slowly(upload, 0, async {})
    }

    /// The same, but the upload pauses after so many messages, until `pause` ends.
    pub fn start_slowly(
        &self,
        upload: &Upload,
        messages: usize,
        pause: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<Rendered> {
        let (client, mut first) = (self.clone(), upload.parts());
        let rest = first.split_off(messages);
        let rest = stream::once(async {
            pause.await;
            stream::iter(rest)
        });
        runtime().spawn(async move { client.generate_from(stream::iter(first).chain(rest.flatten())).await })
    }

    /// A render from a hand-made stream, which may stall or end early. Drop the future to vanish mid-call.
    pub async fn generate_from(&self, parts: impl Stream<Item = UploadPart> + Send + 'static) -> Rendered {
        let answer: Manifests = self.call("GenerateManifest", parts).await?;
        Ok(grpc::parse(&answer.manifests))
    }

    pub async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &str,
        messages: impl Stream<Item = Q> + Send + 'static,
    ) -> Result<A, Status> {
        let method = format!("/plugin.ConfigManagementPluginService/{method}");
        grpc::call(self.channel(), &method, messages, self.deadline).await
    }
}
