//! Looks for a word under any nesting of gzip, base64 and escapes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use flate2::read::GzDecoder;
use memchr::memmem;
use regex::bytes::Regex;

/// `word` has only letters and digits, which JSON, YAML and URLs never escape.
pub fn holds(bytes: &[u8], word: &str) -> bool {
    // Inside a longer text, base64 starts at any of three offsets.
    let base64 = |text: &str| {
        let whole_groups = |skip: usize| text.as_bytes()[skip..][..(text.len() - skip) / 3 * 3].to_vec();
        [0, 1, 2].map(|skip| BASE64_STANDARD_NO_PAD.encode(whole_groups(skip)))
    };
    let mut forms = vec![word.to_owned(), hex::encode(word)];
    forms.extend(base64(word).into_iter().flat_map(|once| base64(&once).into_iter().chain([once])));
    let forms = Regex::new(&forms.iter().map(|form| regex::escape(form)).collect::<Vec<_>>().join("|")).unwrap();
    search(bytes, &forms, &Regex::new("H4sI[A-Za-z0-9+/]+").unwrap())
}

fn search(bytes: &[u8], forms: &Regex, encoded_gzip: &Regex) -> bool {
    let unzip = |at: usize| {
        let mut plain = Vec::new();
        // What was read before any error still counts.
        GzDecoder::new(&bytes[at..]).read_to_end(&mut plain).ok();
        plain
    };
    let decode = |run: &[u8]| BASE64_STANDARD_NO_PAD.decode(&run[..run.len() / 4 * 4]).unwrap();
    let unzipped = memmem::find_iter(bytes, b"\x1f\x8b\x08").map(unzip);
    let mut inner = unzipped.chain(encoded_gzip.find_iter(bytes).map(|run| decode(run.as_bytes())));
    forms.is_match(bytes) || inner.any(|inner| search(&inner, forms, encoded_gzip))
}

/// Every key and value. It fails on a key that holds no string.
pub fn redis_contents(address: &str) -> Vec<u8> {
    let script =
        "local all = '' for _, k in ipairs(redis.call('KEYS', '*')) do all = all .. k .. redis.call('GET', k) end";
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "EVAL \"{script} return all\" 0\r\n").unwrap();
    let (mut reader, mut header) = (BufReader::new(stream), String::new());
    reader.read_line(&mut header).unwrap();
    let mut contents = vec![0; header.trim().strip_prefix('$').expect(&header).parse().unwrap()];
    reader.read_exact(&mut contents).unwrap();
    contents
}
