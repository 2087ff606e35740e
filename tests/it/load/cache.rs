//! What the render cache holds when a fleet is large, or its commits are many.

use crate::{
    fixtures::{PLACEHOLDER, SECRETS, chart, config_map, plain, value},
    support::Sidecar,
};

#[test]
fn a_large_render_takes_a_fraction_of_its_size_and_comes_back_the_same() {
    let sidecar = Sidecar::avp().with_metrics().secrets(SECRETS).start();
    let large = config_map("{{ repeat 30000 `größer ` }}").replace("name: app", "name: large");
    let app = chart(&format!("{PLACEHOLDER}-{{{{ randAlphaNum 16 }}}}"), &[("templates/large.yaml", &large)]);
    let first = sidecar.client("avp").generate(&app).unwrap();
    assert!(first[0]["data"]["v"].as_str().unwrap().starts_with("hunter2-"));
    sidecar.wait_for_metric("avp_render_cache_entries", 1);
    assert!(sidecar.metric("avp_render_cache_bytes") < 10_000);
    assert_eq!(sidecar.client("avp").generate(&app).unwrap(), first);
}

#[test]
fn new_commits_replace_an_apps_renders_and_never_add_up() {
    let sidecar = Sidecar::avp().with_metrics().start();
    let sizes = [0, 1].map(|batch| {
        for text in (0..20).map(|commit| format!("c{batch}-{commit:02}")) {
            assert_eq!(value(sidecar.client("avp").generate(&plain(&text))), text);
        }
        (sidecar.metric("avp_render_cache_entries"), sidecar.metric("avp_render_cache_bytes"))
    });
    assert_eq!(sizes, [(2, sizes[0].1); 2]);
}

#[test]
fn a_sweep_of_more_apps_than_fit_hits_all_that_fit_and_apps_that_are_gone_make_way() {
    let sidecar = Sidecar::avp().with_metrics().env("AVP_CACHE_SIZE", "16KiB").start();
    let (client, app) = (sidecar.client("avp"), plain("x"));
    let sweep = |apps: std::ops::Range<usize>| {
        apps.for_each(|number| assert_eq!(value(client.generate(&app.clone().app(&format!("app-{number}")))), "x"));
    };
    sweep(0..40);
    let fit = sidecar.metric("avp_render_cache_entries");
    assert!((5..40).contains(&fit), "{fit}");
    assert_eq!(sidecar.metric("avp_render_cache_rejections_total"), 40 - fit);
    sweep(0..40);
    sidecar.wait_for_metric("avp_render_cache_hits_total", fit);

    (0..3).for_each(|_| sweep(100..105));
    sidecar.wait_for_metric("avp_render_cache_hits_total", fit + 5);
    assert_eq!(sidecar.metric("avp_render_cache_evictions_total"), 5);
    assert!(sidecar.metric("avp_render_cache_bytes") <= 16 * 1024);
}
