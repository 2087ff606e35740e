//! The default limits, with the sidecar's memory capped at 512 MiB and each call at 10 s.

use std::{
    io::{self, Read},
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use futures::stream;
use serde_json::json;

use crate::{
    lab::{Expect, Lab, render},
    report::{Line, peak_mib},
    samples::timed,
    support::{Sidecar, Upload, block_on, cmp::proto::Manifests, command},
};

const DEADLINE: Duration = Duration::from_secs(10);
const MIB: usize = 1 << 20;
const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
const PLACEHOLDER: &str = "<path:s#k>";

/// What the input is, what the refusal must name (nothing for an input that must render), and how to make it.
type Case = (&'static str, Option<&'static str>, fn() -> Upload);

const CASES: [Case; 17] = [
    ("An upload of 513 MiB", Some("AVP_MAX_UPLOAD_SIZE"), || Upload::archive(vec![0; 513 * MIB])),
    ("1.1 GiB of zeros", Some("AVP_MAX_UNPACKED_SIZE"), || zeros(11, 100 * MIB)),
    ("250,000 files", Some("AVP_MAX_FILES"), || zeros(250_000, 0)),
    ("201 dependencies", Some("AVP_MAX_DEPENDENCIES"), || {
        Upload::files(&[("Chart.yaml", &json!({"dependencies": vec![json!({"name": "a"}); 201]}).to_string())])
    }),
    ("A manifest of 40 MB", Some("AVP_MAX_RENDER_SIZE"), || plain(&"x".repeat(40_000_000))),
    ("A chart that allocates without end", Some("AVP_MAX_RENDER_MEMORY"), || {
        chart("{{ $a := `x` }}{{ range until 99 }}{{ $a = cat $a $a }}{{ end }}")
    }),
    ("A chart that loops without end", Some("deadline"), || {
        chart("{{ $n := until 9999 }}{{ range $n }}{{ range $n }}{{ range $n }}{{ end }}{{ end }}{{ end }}")
    }),
    ("10 million values", Some("AVP_MAX_NODES"), || plain(&format!("[{}]", "1, ".repeat(10_000_000)))),
    ("A million open brackets", Some("AVP_MAX_DEPTH"), || plain(&"[".repeat(1_000_000))),
    ("A billion laughs", Some("alias"), || {
        let levels =
            (1..10).map(|level| format!("\n    l{level}: &l{level} [{}]", format!("*l{}, ", level - 1).repeat(10)));
        plain(&format!("\n    l0: &l0 {}{}", "ha".repeat(100), levels.collect::<String>()))
    }),
    ("30 layers of base64", Some("AVP_MAX_ENCODING_DEPTH"), || {
        plain(&(0..30).fold(PLACEHOLDER.to_owned(), |text, _| BASE64_STANDARD.encode(text)))
    }),
    ("3 million placeholders", Some("AVP_MAX_PLACEHOLDERS"), || plain(&PLACEHOLDER.repeat(3_000_000))),
    ("50,000 secrets", Some("AVP_MAX_SECRETS"), || {
        plain(&(0..50_000).map(|number| format!("<path:s{number}#k>")).collect::<String>())
    }),
    ("A value of 1 MiB, 50,000 times", Some("AVP_MAX_FILLED_SIZE"), || plain(&"<path:s#big>".repeat(50_000))),
    ("Within the limits: 30 MB of embedded YAML in one string", None, || {
        plain(&format!("|\n    a: {PLACEHOLDER}\n{}", format!("    k: {}\n", "x ".repeat(120)).repeat(120_000)))
    }),
    ("Within the limits: 30 MB of small objects", None, || {
        Upload::files(&[("a.yaml", &format!("{}---\n", object("x")).repeat(400_000))])
    }),
    ("Within the limits: a document of 245,000 values", None, || {
        plain(&format!("[{}{PLACEHOLDER}]", "{a: 1}, ".repeat(81_000)))
    }),
];

pub fn under_a_cap(_: &Lab) -> Vec<Line> {
    let secrets = format!("s: {{k: filled, big: {}}}", "x".repeat(MIB));
    let try_case = |(what, refusal, make): Case| {
        let mut capped = command("prlimit");
        capped.args([&format!("--data={}", 512 * MIB), "avp", "serve"]);
        let sidecar = Sidecar::from_command(capped).secrets(&secrets).env("AVP_MAX_RENDER_MEMORY", "512MiB").start();
        let (client, parts) = (sidecar.client("avp").deadline(DEADLINE), make().parts());
        let (time, answer) = timed(|| block_on(client.call::<_, Manifests>("GenerateManifest", stream::iter(parts))));
        let told = answer.err().map(|status| status.message().to_owned());
        let right = match (refusal, &told) {
            (Some(name), Some(message)) => message.contains(name),
            (refusal, told) => refusal.is_none() && told.is_none(),
        };
        assert!(right || time > DEADLINE.mul_f64(0.95), "{what}: {told:?}");
        render(&sidecar.client("avp"), &plain(PLACEHOLDER), Expect::filled(1, 1));
        let outcome = if told.is_some() { "refused" } else { "rendered" };
        Line::new(what, format!("{outcome} in {:.2} s", time.as_secs_f64()))
            .goal("512 MiB, 10 s, then a good call", right && peak_mib(&sidecar.process) <= 512.0)
            .memory(&sidecar.process, None)
    };
    CASES.map(try_case).into()
}

fn object(value: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: A\nmetadata: {{name: a}}\nspec:\n  v: {value}\n")
}

fn plain(value: &str) -> Upload {
    Upload::files(&[("a.yaml", &object(value))])
}

fn chart(value: &str) -> Upload {
    Upload::files(&[("Chart.yaml", CHART), ("templates/a.yaml", &object(value))])
}

fn zeros(files: usize, size: usize) -> Upload {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for number in 0..files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(size as u64);
        tar.append_data(&mut header, number.to_string(), io::repeat(0).take(size as u64)).unwrap();
    }
    Upload::archive(tar.into_inner().unwrap().finish().unwrap())
}
