//! Ports, and waiting.

use std::{
    net::{TcpStream, UdpSocket},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use tokio::net::TcpSocket;

use super::Process;

/// Only a failing test waits this long, so it allows for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives something, and returns that.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up after {PATIENCE:?} of waiting until {what}");
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

/// A loopback TCP port that no other test, in this program or another, will be given.
pub fn free_port() -> u16 {
    // Holding the UDP port of the same number is the claim. The range is below the kernel's ephemeral ports.
    static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let claim = |port| {
        let claim = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        TcpSocket::new_v4().ok()?.bind(([127, 0, 0, 1], port).into()).ok()?;
        CLAIMS.lock().unwrap().push(claim);
        Some(port)
    };
    (20_000..32_000).find_map(claim).expect("no free port")
}

/// Waits until a process that was just started accepts connections.
#[track_caller]
pub fn wait_for_port(process: &mut Process, port: u16) {
    process.wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
}
