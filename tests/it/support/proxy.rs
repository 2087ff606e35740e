//! A TCP proxy that can play a failover.

use std::sync::{Arc, Mutex};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};

use super::{free_port, runtime};

pub struct Proxy {
    /// The server's URL, with the proxy's port.
    pub url: String,
    failovers: watch::Sender<()>,
    connections: Arc<Mutex<Vec<JoinHandle<()>>>>,
    accepting: JoinHandle<()>,
}

impl Proxy {
    /// `server` is a URL such as `https://127.0.0.1:20001`.
    pub fn start(server: &str) -> Self {
        let ((scheme, address), port) = (server.split_once("://").unwrap(), free_port());
        let listener = runtime().block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        let (failovers, connections) = (watch::Sender::new(()), Arc::<Mutex<Vec<_>>>::default());
        let (address, signal, open) = (address.to_owned(), failovers.clone(), connections.clone());
        let accepting = runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                open.lock().unwrap().push(tokio::spawn(relay(client, address.clone(), signal.subscribe())));
            }
        });
        Self { url: format!("{scheme}://127.0.0.1:{port}"), failovers, connections, accepting }
    }

    /// Every open connection goes silent without closing. New ones work.
    pub fn fail_over(&self) {
        self.failovers.send_replace(());
    }

    pub fn open_connections(&self) -> usize {
        self.connections.lock().unwrap().iter().filter(|connection| !connection.is_finished()).count()
    }
}

async fn relay(mut client: TcpStream, address: String, mut failover: watch::Receiver<()>) {
    let Ok(mut server) = TcpStream::connect(address).await else { return };
    tokio::select! {
        biased;
        _ = failover.changed() => std::future::pending().await,
        _ = copy_bidirectional(&mut client, &mut server) => {}
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
        self.connections.lock().unwrap().iter().for_each(JoinHandle::abort);
    }
}
