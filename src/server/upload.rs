//! Receiving a repo: hashed and inflated while it arrives.
//!
//! The stream is always read to its end. After an early answer the repo-server's send fails, and the answer is lost.

use std::{
    io::{self, Read},
    path::PathBuf,
};

use bytes::{Buf, Bytes, BytesMut};
use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tonic::Streaming;

use super::proto::{Header, UploadPart, upload_part::Part};
use crate::{
    diagnostic::{Diagnostic, Kind},
    limits::Limits,
    workers::panicked,
    workspace::{Archive, Workspace},
};

/// Pieces are 1 KiB; waking another thread for each would cost more than inflating it.
const BATCH: usize = 64 * 1024;

pub(super) struct Upload(pub(super) Streaming<UploadPart>);

impl Upload {
    pub(super) async fn header(&mut self) -> Result<Header, Diagnostic> {
        match self.next().await? {
            Some(Part::Header(header)) => Ok(header),
            _ => Err(broken("it does not start with its metadata")),
        }
    }

    pub(super) async fn workspace(
        &mut self,
        header: &Header,
        with_git: bool,
        folder: PathBuf,
        limits: Limits,
    ) -> Result<Workspace, Diagnostic> {
        limits.upload.check(header.size.max(0) as usize)?;
        let (sender, batches) = mpsc::channel(2);
        let reader = Batches { batches, current: Bytes::new() };
        let unpacking = tokio::task::spawn_blocking(move || {
            // Tar reads in blocks of 512 bytes, and inflating is slow in steps so small.
            Archive::read(io::BufReader::with_capacity(BATCH, MultiGzDecoder::new(reader)), with_git, &folder, &limits)
        });
        let (mut hash, mut size, mut batch) = (Sha256::new(), 0, BytesMut::new());
        loop {
            let part = self.next().await?;
            match &part {
                Some(Part::Piece(piece)) => batch.extend_from_slice(&piece.chunk),
                Some(Part::Header(_)) => return Err(broken("it has metadata twice")),
                None => {}
            }
            if part.is_none() || batch.len() >= BATCH {
                size += batch.len();
                limits.upload.check(size)?;
                hash.update(&batch);
                // If unpacking has ended, its result says why.
                let _ = sender.send(std::mem::take(&mut batch).freeze()).await;
            }
            if part.is_none() {
                break;
            }
        }
        drop(sender);
        if !hex::encode(hash.finalize()).eq_ignore_ascii_case(&header.checksum) {
            return Err(broken("its checksum does not match"));
        }
        let workspace = Workspace::upload(unpacking.await.map_err(|_| panicked())??, &header.app_rel_path, limits)?;
        if header.app_rel_path.starts_with('/') || !workspace.is_folder(workspace.app()) {
            let fault = Diagnostic::input(format!("{:?} is no folder of the repo", header.app_rel_path));
            return Err(fault.help("correct spec.source.path"));
        }
        Ok(workspace)
    }

    pub(super) async fn drain(&mut self) {
        while let Ok(Some(_)) = self.0.message().await {}
    }

    async fn next(&mut self) -> Result<Option<Part>, Diagnostic> {
        match self.0.message().await {
            Ok(Some(message)) => message.part.map(Some).ok_or_else(|| broken("it has an empty message")),
            Ok(None) => Ok(None),
            Err(status) => Err(Diagnostic { kind: Kind::Unavailable, ..broken(status.code().description()) }),
        }
    }
}

fn broken(why: &str) -> Diagnostic {
    Diagnostic::input(format!("the upload is broken: {why}")).help("refresh the Application")
}

struct Batches {
    batches: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl Read for Batches {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let Some(batch) = self.batches.blocking_recv() else { return Ok(0) };
            self.current = batch;
        }
        (&mut self.current).reader().read(buffer)
    }
}
