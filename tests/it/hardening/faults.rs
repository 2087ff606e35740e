//! Each fault ends in a right render or a clear error, and leaves nothing behind.

use std::{fs, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    fixtures::{
        ENDLESS, PLACEHOLDER, SECRETS, assert_recovers, calls, chart, config_map, helm_after, noise, plain, plugin,
        refused, running_helm, value,
    },
    support::{Sidecar, Upload, block_on, command, eventually, temp_dir, write},
};

fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

#[test]
fn the_client_vanishes_mid_upload() {
    let sidecar = Sidecar::avp().start();
    let call = sidecar.client("avp").start_slowly(&plain(&noise()), 200, std::future::pending());
    eventually("the upload has begun", || (sidecar.footprint().disk > 0).then_some(()));
    call.abort();
    eventually("its file is closed", || (sidecar.footprint().disk == 0).then_some(()));
    assert_ne!(calls(&sidecar, 1)[0]["outcome"], "ok");
    assert_recovers(&sidecar);
}

#[test]
fn the_client_vanishes_while_helm_runs() {
    let sidecar = Sidecar::avp().start();
    let call = sidecar.client("avp").start(&chart(ENDLESS, &[]));
    running_helm(&sidecar);
    call.abort();
    assert_recovers(&sidecar);
    assert_eq!(calls(&sidecar, 1)[0]["outcome"], "cancelled");
}

#[test]
fn the_deadline_passes() {
    let sidecar = Sidecar::avp().start();
    // On a busy machine the client may give up before the answer arrives, so the log is asked.
    sidecar.client("avp").deadline(Duration::from_secs(1)).generate(&chart(ENDLESS, &[])).unwrap_err();
    assert_recovers(&sidecar);
    assert!(["deadline", "cancelled"].contains(&calls(&sidecar, 1)[0]["outcome"].as_str().unwrap()));

    let sidecar = Sidecar::avp().env("AVP_RENDER_TIMEOUT", "2s").start();
    refused(sidecar.client("avp").generate(&chart(ENDLESS, &[])), &["deadline of 2.0s", "AVP_RENDER_TIMEOUT"]);
    assert_recovers(&sidecar);
}

#[test]
fn a_command_gets_term_and_then_kill_with_all_that_it_started() {
    let notes = temp_dir();
    let script = format!(
        "cd {}; (trap '' TERM; exec sleep 999) & echo $! >pid; trap 'touch term' TERM; while :; do wait; done",
        notes.path().display()
    );
    let own = plugin(
        json!({"generate": {"command": ["sh", "-c", script]}, "discover": {"find": {"command": ["sleep", "999"]}}}),
    );
    let sidecar = Sidecar::avp().plugin_yaml(&own).env("AVP_RENDER_TIMEOUT", "2s").start();
    refused(sidecar.client("own").generate(&plain("x")), &["deadline"]);
    let grandchild = fs::read_to_string(notes.path().join("pid")).unwrap().trim().parse().unwrap();
    eventually("all are gone", || (!is_alive(grandchild) && sidecar.process.descendants().is_empty()).then_some(()));
    assert!(notes.path().join("term").exists());
    // A discovery that runs out of time claims the app.
    assert!(sidecar.client("own").matches(&plain("x")).unwrap().is_supported);
}

#[test]
fn helm_is_killed() {
    let sidecar = Sidecar::avp().start();
    let call = sidecar.client("avp").start(&chart(ENDLESS, &[]));
    kill_process(Pid::from_raw(running_helm(&sidecar).cast_signed()).unwrap(), Signal::KILL).unwrap();
    refused(block_on(call).unwrap(), &["helm was killed by signal 9"]);
    assert_recovers(&sidecar);
}

#[test]
fn the_disk_fills() {
    let mut small_disk = command("unshare");
    let script = r#"mount -t tmpfs -o size=1m none "$ARGOCD_CMP_WORKDIR" && exec avp serve "$@""#;
    small_disk.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]);
    let sidecar = Sidecar::from_command(small_disk).start();
    // The first fits as an upload but not as Helm's copy too; the second does not fit at all.
    for size in [700_000, 2_000_000] {
        refused(
            sidecar.client("avp").generate(&chart("x", &[("file", &"x".repeat(size))])),
            &["No space left", "larger volume"],
        );
    }
    assert!(sidecar.client("avp-auto").matches(&chart("x", &[("file", &"x".repeat(2_000_000))])).unwrap().is_supported);
    assert_eq!(value(sidecar.client("avp").generate(&chart("fits", &[("file", &"x".repeat(400_000))]))), "fits");
}

#[test]
fn sigterm_lets_running_and_queued_calls_finish() {
    let gate = temp_dir().keep().join("open");
    let (path, _) = helm_after(&format!("until [ -e {} ]; do sleep 0.05; done", gate.display()));
    let sidecar = Sidecar::avp().secrets(SECRETS).env("PATH", path).env("AVP_LANDLOCK", "false");
    let mut sidecar = sidecar.env("AVP_PARALLELISM", "1").start();
    let running: Vec<_> =
        (0..8).map(|number| sidecar.client("avp").start(&chart(&format!("{number}-{PLACEHOLDER}"), &[]))).collect();
    eventually("every upload is in", || {
        (fs::read_dir(sidecar.work_dir().join("_cmp_server")).unwrap().count() == 8).then_some(())
    });
    sidecar.process.signal(Signal::TERM);
    eventually("the socket is gone", || (!sidecar.socket_dir().join("avp.sock").exists()).then_some(()));
    write(gate, "");
    for (number, call) in running.into_iter().enumerate() {
        assert_eq!(value(block_on(call).unwrap()), format!("{number}-hunter2"));
    }
    assert!(sidecar.process.wait().success());
    assert_eq!(fs::read_dir(sidecar.work_dir().join("_cmp_server")).unwrap().count(), 0);
}

#[test]
fn sigkill_takes_helm_along_and_a_restart_clears_up() {
    let mut sidecar = Sidecar::avp().start();
    let call = sidecar
        .client("avp")
        .start(&Upload::files(&[crate::fixtures::CHART, ("templates/a.yaml", &config_map(ENDLESS))]));
    let helm = running_helm(&sidecar);
    sidecar.process.signal(Signal::KILL);
    block_on(call).unwrap().unwrap_err();
    eventually("helm is gone", || (!is_alive(helm)).then_some(()));
    sidecar.restart();
    assert_recovers(&sidecar);
}
