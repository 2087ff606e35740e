//! `fillValues`

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    fixtures::{CHART, SECRETS, calls, chart, config_map, refused, value},
    support::{Run, Sidecar, Upload, avp, command, folder, tool},
};

fn filling(app: Upload, others: Value) -> Upload {
    let others = others.as_array().unwrap().iter().cloned();
    app.parameters(others.chain([json!({"name": "fillValues", "string": "true"})]).collect())
}

#[test]
fn a_chart_computes_on_values_from_every_source_in_helms_order() {
    let template = "{{ list (.Values.own | upper) (.Values.file | upper) .Values.beaten (.Values.set | len) .Values.count \
        (index .Values.list 1 | upper) (.Values.loaded | upper) .Values.along `<path:db#user>` | join `/` }}";
    let app = chart(
        template,
        &[
            ("values.yaml", "{own: <path:db#user>, beaten: <path:gone#x>, list: [a, <path:db#user>]}"),
            ("prod.yaml", "{file: <path:db#password>, beaten: kept}"),
            ("user.txt", "<path:db#user>"),
        ],
    );
    let app = filling(
        app,
        json!([
            {"name": "valueFiles", "array": ["prod.yaml"]},
            {"name": "parameters", "map": {"count": "10000000"}},
            {"name": "fileParameters", "map": {"loaded": "user.txt"}},
        ]),
    );
    let app = app.env("ARGOCD_ENV_HELM_ARGS", "--set 'set=<path:db#password>,along=too'");
    for helm in ["helm", "helm4"] {
        let sidecar = Sidecar::avp().helm(helm).secrets(SECRETS).start();
        for _ in 0..2 {
            assert_eq!(
                value(sidecar.client("avp").generate(&app)),
                "ADMIN/HUNTER2/kept/7/10000000/ADMIN/ADMIN/too/admin",
                "{helm}"
            );
        }
        assert_eq!((&calls(&sidecar, 2)[1]["cached"], &calls(&sidecar, 2)[1]["reads"]), (&json!(false), &json!(1)));
    }
}

#[test]
fn a_subcharts_own_values_are_filled_under_its_alias_and_pass_its_schema() {
    let dir = folder(&[
        (
            "app/Chart.yaml",
            "{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: app, version: 1.0.0, alias: db, repository: 'file://../lib'}]}",
        ),
        ("lib/Chart.yaml", CHART.1),
        ("lib/values.yaml", "password: <path:db#password>"),
        ("lib/values.schema.json", r#"{"properties": {"password": {"pattern": "^[a-z0-9]+$"}}}"#),
        ("lib/templates/a.yaml", &config_map("{{ .Values.password | sha256sum }}")),
        ("secrets.yaml", SECRETS),
    ]);
    let generate =
        |flags: &[&str]| avp().current_dir(&dir).args(["generate", "app", "--secrets=secrets.yaml"]).args(flags).run();
    assert!(generate(&[]).failure().contains("schema"));
    assert_eq!(generate(&["--fill-values"]).objects()[0]["data"]["v"], hex::encode(Sha256::digest("hunter2")));
}

#[test]
fn a_value_that_holds_a_placeholder_is_refused() {
    let sidecar = Sidecar::avp().secrets("db: {inline: <path:db#other>, generic: x<other>, other: taken}").start();
    let annotated =
        config_map("{{ .Values.a }}").replace("name: app", "name: app\n  annotations: {avp.kubernetes.io/path: db}");
    for key in ["inline", "generic"] {
        let app =
            Upload::files(&[CHART, ("templates/a.yaml", &annotated), ("values.yaml", &format!("a: <path:db#{key}>"))]);
        refused(sidecar.client("avp").generate(&filling(app, json!([]))), &["itself holds a placeholder"]);
    }
}

#[test]
fn helms_error_keeps_its_words_and_loses_the_value() {
    let app = chart("{{ fail (printf `weak password %s` .Values.a) }}", &[("values.yaml", "a: <path:db#password>")]);
    let sidecar = Sidecar::avp().secrets(SECRETS).start();
    refused(sidecar.client("avp").generate(&filling(app, json!([]))), &["weak password ***"]);
}

#[test]
fn filling_first_gives_the_values_that_filling_afterwards_does() {
    let top = json!({"apiVersion": "v2", "name": "top", "version": "1.0.0", "kubeVersion": "<1.20.0", "dependencies": [
        {"name": "packed", "version": "1.0.0", "import-values": [{"child": "out", "parent": "imported"}]},
        {"name": "unused", "version": "1.0.0", "condition": "unused.enabled"},
    ]});
    let named = |name| CHART.1.replace("app", name);
    // The namespace takes the place of `path:`, which spoils any placeholder that Helm sees in the second run.
    let printing = config_map("{{ toJson .Values | replace `path:` .Release.Namespace | quote }}");
    let dir = folder(&[
        ("app/Chart.yaml", &top.to_string()),
        ("app/values.yaml", "{env: [{a: <path:db#user>}, b], unused: {enabled: false}, global: {g: <path:db#user>}}"),
        ("app/templates/values.yaml", &printing),
        ("app/charts/unlisted/Chart.yaml", &named("unlisted")),
        ("app/charts/unlisted/values.yaml", "a: <path:db#password>"),
        ("app/charts/unused/Chart.yaml", &named("unused")),
        ("app/charts/unused/values.yaml", "a: <path:gone#key>"),
        ("packed/Chart.yaml", &named("packed")),
        ("packed/values.yaml", "out: {a: <path:db#password>}"),
        ("secrets.yaml", SECRETS),
    ]);
    command(tool("helm")).current_dir(&dir).args(["package", "packed", "--destination=app/charts"]).run().success();
    let generate = |flags: [&str; 2]| {
        let sets = ["--set=env[0].b=set", "--set=pw=changeme", "--set=pw=<path:db#password>", "--kube-version=1.19.0"];
        avp()
            .current_dir(&dir)
            .args(["generate", "app", "--secrets=secrets.yaml"])
            .args(sets)
            .args(flags)
            .run()
            .objects()
    };
    let afterwards = generate(["-n", "path:"]);
    assert_eq!(afterwards[0]["data"]["v"].as_str().unwrap().matches("hunter2").count(), 4);
    assert_eq!(generate(["-n=unfilled", "--fill-values"]), afterwards);
}

#[test]
fn a_secret_that_values_and_templates_both_use_is_read_once_while_it_fits() {
    let template = "{{ .Values.a | upper }}/<path:db#password>/<path:other#key>";
    let app = filling(chart(template, &[("values.yaml", "a: <path:db#user>")]), json!([]));
    for (room, reads) in [("1MiB", 2), ("10", 3)] {
        let secrets = format!("{SECRETS}\nother: {{key: x}}");
        let sidecar = Sidecar::avp().secrets(&secrets).env("AVP_MAX_SECRET_SIZE", room).start();
        assert_eq!(value(sidecar.client("avp").generate(&app)), "ADMIN/hunter2/x");
        assert_eq!(calls(&sidecar, 1)[0]["reads"], reads);
    }
}

#[test]
fn what_is_set_beside_a_placeholder_keeps_its_type() {
    let template = "{{ cat .Values.id .Values.m.q .Values.list (index .Values.env 0).v ((index .Values.env 1).v | upper) \
                    (.Values.pw | upper) | quote }}";
    let sets =
        r"--set id=12345678,m.q=null,list={1,a\,b},env[0].v=87654321,env[1].v=<path:db#user>,pw=a\,<path:db#user>";
    let app = chart(template, &[("values.yaml", "m: {q: 1, r: 2}")]).env("ARGOCD_ENV_HELM_ARGS", sets);
    for helm in ["helm", "helm4"] {
        let sidecar = Sidecar::avp().helm(helm).secrets(SECRETS).start();
        let rendered = sidecar.client("avp").generate(&filling(app.clone(), json!([])));
        assert_eq!(value(rendered), "12345678 [1 a,b] 87654321 ADMIN A,ADMIN", "{helm}");
    }
}

#[test]
fn a_long_number_keeps_its_digits() {
    let app = chart(
        "{{ cat .Values.id (add1 .Values.small) | quote }}",
        &[("values.yaml", "{id: <path:a#id>, small: <path:a#small>}")],
    );
    let sidecar = Sidecar::avp().secrets("a: {id: 12345678901, small: 2}").start();
    assert_eq!(value(sidecar.client("avp").generate(&filling(app, json!([])))), "12345678901 3");
}
