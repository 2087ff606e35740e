//! A sidecar that only drains the upload and claims every app: the floor for any real one.
//!
//! It speaks bare HTTP/2, since tonic refuses the `:authority` that the repo-server sends.

use std::{
    io::{self, BufReader, Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    thread,
};

use loona_hpack::{Decoder, Encoder};
use prost::Message;

use crate::support::cmp::proto::{Configuration, Manifests, Match};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const WINDOW_UPDATE: u8 = 8;

const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

const PREFACE_LENGTH: usize = 24;
const INITIAL_WINDOW_SIZE: [u8; 2] = [0, 4];
/// The repo-server connects anew for each render, so this is never used up.
const WINDOW: [u8; 4] = (1_u32 << 30).to_be_bytes();

/// Serves the plugins `avp` and `avp-auto` until the program ends.
pub fn start(sockets: &Path) {
    for (name, discovers) in [("avp.sock", false), ("avp-auto.sock", true)] {
        let listener = UnixListener::bind(sockets.join(name)).unwrap();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                thread::spawn(move || serve(&stream, discovers));
            }
        });
    }
}

/// Answers one call at a time, until the client hangs up.
fn serve(stream: &UnixStream, discovers: bool) -> io::Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, stream);
    input.read_exact(&mut [0; PREFACE_LENGTH])?;
    send(stream, SETTINGS, 0, 0, &[&INITIAL_WINDOW_SIZE[..], &WINDOW].concat())?;
    send(stream, WINDOW_UPDATE, 0, 0, &WINDOW)?;
    let (mut decoder, mut payload, mut method) = (Decoder::new(), Vec::new(), Vec::new());
    loop {
        let mut head = [0; 9];
        input.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, id @ ..] = head;
        payload.resize(u32::from_be_bytes([0, high, middle, low]) as usize, 0);
        input.read_exact(&mut payload)?;
        match kind {
            SETTINGS if flags & ACK == 0 => send(stream, SETTINGS, ACK, 0, &[])?,
            PING if flags & ACK == 0 => send(stream, PING, ACK, 0, &payload)?,
            HEADERS => method = decoder.decode(&payload).unwrap().into_iter().find(|it| it.0 == b":path").unwrap().1,
            DATA if flags & END_STREAM != 0 => reply(stream, u32::from_be_bytes(id), &answer(&method, discovers))?,
            _ => {}
        }
    }
}

fn answer(method: &[u8], discovers: bool) -> Vec<u8> {
    if method.ends_with(b"/CheckPluginConfiguration") {
        Configuration { is_discovery_configured: discovers, provide_git_creds: false }.encode_to_vec()
    } else if method.ends_with(b"/MatchRepository") {
        Match { is_supported: discovers, is_discovery_enabled: discovers }.encode_to_vec()
    } else {
        let object = r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"drained"}}"#;
        Manifests { manifests: vec![object.to_owned()], source_type: String::new() }.encode_to_vec()
    }
}

fn reply(stream: &UnixStream, id: u32, message: &[u8]) -> io::Result<()> {
    // A new encoder refers to no earlier header.
    let block =
        |headers: &[(&str, &str)]| Encoder::new().encode(headers.iter().map(|(k, v)| (k.as_bytes(), v.as_bytes())));
    send(stream, HEADERS, END_HEADERS, id, &block(&[(":status", "200"), ("content-type", "application/grpc")]))?;
    send(stream, DATA, 0, id, &[&[0], &(message.len() as u32).to_be_bytes()[..], message].concat())?;
    send(stream, HEADERS, END_HEADERS | END_STREAM, id, &block(&[("grpc-status", "0")]))
}

fn send(mut stream: &UnixStream, kind: u8, flags: u8, id: u32, payload: &[u8]) -> io::Result<()> {
    let length = (payload.len() as u32).to_be_bytes();
    stream.write_all(&[&length[1..], &[kind, flags], &id.to_be_bytes(), payload].concat())
}
