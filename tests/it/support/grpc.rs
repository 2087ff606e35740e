//! What the gRPC clients share.

use std::{sync::LazyLock, time::Duration};

use futures::Stream;
use prost::Message;
use serde_json::Value;
use tokio::runtime::Runtime;
use tonic::{
    Request, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

/// The objects of a render, or its error.
pub type Rendered = Result<Vec<Value>, Status>;

/// The one object of this kind and name.
#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|it| it["kind"] == kind && it["metadata"]["name"] == name).collect();
    assert_eq!(found.len(), 1, "wanted one {kind}/{name} among {objects:#?}");
    found[0]
}

/// Runs the servers and clients that are async inside.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    &RUNTIME
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

pub(super) fn channel(url: String) -> Channel {
    let _context = runtime().enter();
    Endpoint::from_shared(url).unwrap().connect_lazy()
}

/// A call with one answer. On the wire a unary request is a stream of one message.
pub(super) async fn call<Q: Message + 'static, A: Message + Default + 'static>(
    channel: Channel,
    method: &str,
    messages: impl Stream<Item = Q> + Send + 'static,
    deadline: Duration,
) -> Result<A, Status> {
    let mut client = Grpc::new(channel).max_decoding_message_size(usize::MAX);
    client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    let mut request = Request::new(messages);
    request.set_timeout(deadline);
    Ok(client.client_streaming(request, method.parse().unwrap(), ProstCodec::default()).await?.into_inner())
}

pub(super) fn parse(manifests: &[String]) -> Vec<Value> {
    manifests.iter().map(|manifest| serde_json::from_str(manifest).unwrap()).collect()
}
