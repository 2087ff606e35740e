//! An HTTP or HTTPS server on loopback, and a client.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::Request, middleware::map_request, serve::Listener};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Authority, Identity, free_port, runtime};

/// Serves until dropped.
pub struct HttpServer {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    _stop: oneshot::Sender<()>,
}

impl HttpServer {
    pub fn start(router: Router) -> Self {
        Self::serve("http", listen(), router)
    }

    pub fn start_tls(router: Router, authority: &Authority) -> Self {
        Self::start_as(router, &authority.issue())
    }

    pub fn start_as(router: Router, identity: &Identity) -> Self {
        install_crypto();
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let builder = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let config = builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
        Self::serve("https", TlsListener(listen(), Arc::new(config).into()), router)
    }

    fn serve(scheme: &str, listener: impl Listener<Addr = SocketAddr>, router: Router) -> Self {
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let router = router.layer(map_request(move |request: Request| {
            seen.lock().unwrap().push(format!("{} {}", request.method(), request.uri()));
            async { request }
        }));
        let (stop, stopped) = oneshot::channel();
        let server = axum::serve(listener, router).with_graceful_shutdown(async { stopped.await.unwrap_or(()) });
        runtime().spawn(server.into_future());
        Self { url, requests, _stop: stop }
    }

    /// Such as `https://127.0.0.1:20001`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Such as `127.0.0.1:20001`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Every request so far, such as `GET /index.yaml`.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// A blocking client that trusts only the given authority.
pub fn http_client(authority: Option<&Authority>) -> reqwest::blocking::Client {
    install_crypto();
    let roots = authority.map(|authority| reqwest::Certificate::from_pem(authority.pem().as_bytes()).unwrap());
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap()
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback tests do not need")]
fn install_crypto() {
    // It fails only when another test has done it.
    rustls::crypto::ring::default_provider().install_default().ok();
}

fn listen() -> TcpListener {
    runtime().block_on(TcpListener::bind(("127.0.0.1", free_port()))).unwrap()
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.0.local_addr()
    }
}
