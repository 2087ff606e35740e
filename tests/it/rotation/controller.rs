//! With Argo CD's real controller and repo-server.

use serde_json::{Value, json};

use super::world::*;
use crate::support::*;

/// Argo CD waits longer before each self-heal of the same commit.
const FLAGS: [&str; 2] = ["--self-heal-timeout-seconds=1", "--application-namespaces=team-*"];

fn as_it_is(_: &mut Value) {}

#[test]
fn a_change_reaches_just_the_apps_that_use_the_secret_even_if_the_watcher_was_down() {
    let install = Install::new();
    ["db", "other"].iter().for_each(|name| install.put(name, "first"));
    let (db, sidecar) = ("<path:db#key>", install.sidecar().start());
    let apps = [
        ("healing", db),
        ("manual", db),
        ("opted-out", db),
        ("unrelated", "<path:other#key>"),
        ("early", "<path:late#key>"),
        ("earlier", "<path:later#key>"),
    ];
    let mut world = World::start(install, sidecar, &apps, &FLAGS);
    ["healing", "unrelated", "early", "earlier"].iter().for_each(|name| world.create(name, as_it_is));
    world.create("manual", |app| app["spec"]["syncPolicy"]["automated"]["selfHeal"] = false.into());
    world
        .create("opted-out", |app| app["metadata"]["annotations"] = json!({"avp.kubernetes.io/auto-refresh": "false"}));
    ["healing", "manual", "opted-out", "unrelated"].iter().for_each(|name| drop(world.argo.wait_until_synced(name)));
    ["early", "earlier"].iter().for_each(|name| assert!(world.argo.wait_for_error(name).contains("does not exist")));
    let metrics = format!("127.0.0.1:{}", free_port());
    let mut watcher = Process::spawn(world.install.watcher().args(["--metrics-address", &metrics]));
    watcher.wait_until(|| world.install.cluster.secret_reads(&world.install.watcher_account) >= 2);

    world.install.put("db", "second");
    world.install.put("late", "arrived");
    world.wait_for_live("healing", "second");
    world.wait_for_live("early", "arrived");
    world.argo.wait_for("manual", |app| app["status"]["sync"]["status"] == "OutOfSync");
    assert_eq!(world.live("manual").unwrap(), "first");
    let namespace = world.install.namespace.clone();
    assert_eq!(
        world.install.events("healing"),
        [format!("Requested a hard refresh: Secret {namespace}/db has changed")]
    );
    assert_eq!(
        world.install.events("early"),
        [format!("Requested a hard refresh: Secret {namespace}/late was created")]
    );
    let metrics = http_client(None).get(format!("http://{metrics}/metrics")).send().unwrap().text().unwrap();
    assert!(metrics.contains("avp_watch_refreshes_total 3\n"), "{metrics}");
    ["healing", "manual", "early"].iter().for_each(|name| drop(world.install.wait_for_records(name, 1)));

    watcher.kill();
    world.sidecar.restart();
    world.install.put("db", "third");
    world.install.put("later", "arrived");
    let watcher = Process::spawn(&mut world.install.watcher());
    world.wait_for_live("healing", "third");
    world.wait_for_live("earlier", "arrived");

    world.install.cluster.delete("v1", "Secret", &namespace, "db");
    assert!(world.argo.wait_for_error("healing").contains("does not exist"));
    assert_eq!(world.live("healing").unwrap(), "third");
    assert!(!world.install.was_patched("unrelated") && !world.install.was_patched("opted-out"));

    world.install.cluster.delete(APPLICATION, "Application", &namespace, "unrelated");
    world.install.wait_for_records("unrelated", 0);
    assert!(!watcher.log().contains("WARN"), "{}", watcher.log());
}

#[test]
fn apps_with_several_sources_in_other_namespaces_or_writing_their_own_secret_are_followed() {
    let install = Install::new();
    let team = install.cluster.namespace("team");
    install.allow_applications_in(&team);
    ["a", "b", "looping-out"].iter().for_each(|name| install.put(name, "first"));
    let apps = [
        ("one", "<path:a#key>"),
        ("two", "<path:b#key>"),
        ("away", "<path:b#key>"),
        // Each render differs from the last, and each sync changes what the next one reads.
        ("looping", "<path:looping-out#key>+"),
    ];
    let sidecar = install.sidecar().start();
    let world = World::start(install, sidecar, &apps, &FLAGS);
    let _watcher = Process::spawn(&mut world.install.watcher());
    world.create("looping", as_it_is);
    world.create("away", |app| app["metadata"]["namespace"] = team.as_str().into());
    world.create("one", |app| {
        let first = app["spec"].as_object_mut().unwrap().remove("source").unwrap();
        let mut second = first.clone();
        second["path"] = "two".into();
        app["spec"]["sources"] = json!([first, second]);
    });
    world.wait_for_live("looping", "first+++");
    ["one", "two", "away"].iter().for_each(|name| world.wait_for_live(name, "first"));

    world.install.put("b", "second");
    ["two", "away"].iter().for_each(|name| world.wait_for_live(name, "second"));
    world.install.put("a", "third");
    world.wait_for_live("one", "third");

    // Two rounds of refreshes have passed since, in which a loop would have gone on.
    assert_eq!((world.live("looping").unwrap(), world.install.events("looping").len()), ("first+++".into(), 2));
}
