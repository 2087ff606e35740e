//! Many mixed calls from several projects at once. Each answer must be the right one for its caller.

use std::{fs, thread, time::Duration};

use futures::{StreamExt, stream};
use serde_json::json;

use crate::{
    inputs,
    lab::{Expect, Lab, at_a_time, installed, render},
    report::{Line, resident_mib},
    samples::timed,
    support::{Cmp, Rendered, Sidecar, Upload, block_on, eventually, temp_dir, write},
};

const CLIENTS: usize = 20;
const PROJECTS: usize = 4;
const BATCHES: usize = 10;
const POLICY: &str = r#"{version: 1, rules: [{projects: ["*"], allow: ["{project}:*"]}]}"#;

const CHART: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {password: "{{ required "give a password" .Values.password }}"}
"#;

struct Project {
    name: String,
    /// A folder for each kind of call. The chart's files, and the apps' names, are the same in every project.
    repo: Upload,
}

impl Project {
    fn new(name: &str, neighbour: &str) -> Self {
        let secret = |value: &str| {
            format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: plain}}\nstringData: {{password: '{value}'}}\n")
        };
        let repo = Upload::files(&[
            ("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
            ("chart/templates/secret.yaml", CHART),
            ("plain/secret.yaml", &secret(&format!("<path:{name}:db#password>"))),
            ("public/secret.yaml", &secret("none")),
            ("typo/secret.yaml", &secret(&format!("<path:{name}:db#pasword>"))),
            ("trespass/secret.yaml", &secret(&format!("<path:{neighbour}:db#password>"))),
            ("invalid/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: ["),
        ]);
        Self { name: name.to_owned(), repo: repo.project(name) }
    }

    fn upload(&self, path: &str) -> Upload {
        self.repo.clone().path(path).app(path)
    }

    fn good_call(&self, sidecar: &Sidecar, number: usize) {
        let (named, auto) = (sidecar.client("avp"), sidecar.client("avp-auto"));
        let assert_own = |rendered: Rendered, name: &str| {
            let password = format!("password-of-{}", self.name);
            let own = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"password": password}});
            assert_eq!(rendered.unwrap(), [own]);
        };
        match number % 7 {
            0 | 1 => assert_own(named.generate(&self.upload("plain")), "plain"),
            2 | 3 => {
                let (app, values) =
                    (format!("app-{}", number % 11), format!("password: <path:{}:db#password>", self.name));
                let upload = self.upload("chart").app(&app).parameters(json!([{"name": "values", "string": values}]));
                assert_own(auto.generate(&upload), &app);
            }
            4 => assert!(auto.matches(&self.upload("plain")).unwrap().is_supported),
            5 => assert!(!auto.matches(&self.upload("public")).unwrap().is_supported),
            _ => assert!(named.parameters(&self.upload("chart")).unwrap().iter().any(|it| it.name == "valueFiles")),
        }
    }

    fn bad_call(&self, client: &Cmp, number: usize) {
        let (upload, cause) = match number % 6 {
            0 => (self.upload("typo"), "pasword"),
            1 => (self.upload("trespass"), "policy"),
            2 => (self.upload("invalid"), "secret.yaml"),
            3 => (self.upload("chart"), "give a password"),
            4 => (Upload { checksum: "0".repeat(64), ..self.upload("plain") }, "checksum"),
            _ => {
                let stalled = stream::iter(self.upload("plain").parts()).take(1).chain(stream::pending());
                let vanishing =
                    async { tokio::time::timeout(Duration::from_millis(20), client.generate_from(stalled)).await };
                return assert!(block_on(vanishing).is_err(), "half an upload was answered");
            }
        };
        let error = client.generate(&upload).unwrap_err();
        assert!(error.message().contains(cause) && !error.message().contains("password-of-"), "{error}");
    }
}

pub fn mixed_calls(lab: &Lab) -> Vec<Line> {
    let names = [(); PROJECTS].map(|()| lab.cluster.namespace("team"));
    let account = lab.cluster.account(&names[0], "avp");
    for name in &names {
        lab.cluster.put_secret(name, "db", &[("password", format!("password-of-{name}"))]);
        lab.cluster.grant(&account, name, json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]));
    }
    let projects: Vec<_> = (0..PROJECTS).map(|i| Project::new(&names[i], &names[(i + 1) % PROJECTS])).collect();
    let policy = write(temp_dir().keep().join("policy.yaml"), POLICY);
    let avp = installed().kubernetes(&account.kubeconfig, "argocd").env("AVP_POLICY", policy).start();

    let calls = lab.size(10_000 / BATCHES / CLIENTS);
    let run_client = |batch: usize, client: usize| {
        let (project, first) = (&projects[client % PROJECTS], (batch * CLIENTS + client) * calls);
        for number in first..first + calls {
            match number % 10 {
                0 => project.bad_call(&avp.client("avp"), number / 10),
                _ => project.good_call(&avp, number),
            }
        }
    };
    let run_batch = |batch| {
        thread::scope(|scope| (0..CLIENTS).for_each(|client| drop(scope.spawn(move || run_client(batch, client)))));
        eventually("no child is left", || avp.process.descendants().is_empty().then_some(()));
        // The sidecar needs a moment to see that the last connections have closed.
        thread::sleep(Duration::from_millis(100));
        (resident_mib(&avp.process), avp.process.open_files())
    };
    let (time, (memory, files)): (_, (Vec<_>, Vec<_>)) = timed(|| (0..BATCHES).map(run_batch).unzip());
    assert!(!avp.log().contains("password-of-"), "a value reached the log");

    let left = files_under(&avp.work_dir());
    // The first two batches fill the cache, the allocator's pools and the pool of connections to the API server.
    let (settled, last) = (2, BATCHES - 1);
    vec![
        Line::new("10,000 mixed calls, 20 clients, 4 projects, a tenth bad; every answer right", format!("{time:.1?}"))
            .goal("no file left", left == 0)
            .memory(&avp.process, None),
        Line::new("MiB after each 1,000", series(memory.iter().map(|mib| format!("{mib:.1}")).collect()))
            .goal("last within 10% of third", memory[last] <= memory[settled] * 1.1),
        Line::new("Open files after each 1,000", series(files.iter().map(usize::to_string).collect()))
            .goal("last within 10% of third", files[last] as f64 <= files[settled] as f64 * 1.1),
    ]
}

/// Every call is a new commit to one of 200 apps, so that no render can be reused.
pub fn new_content(lab: &Lab) -> Vec<Line> {
    let (avp, calls) = (installed().secrets("db: {password: filled}").start(), lab.size(100_000 / BATCHES));
    let call = |number: usize| {
        let manifest = inputs::config_map(&format!("<path:db#password> {number}"));
        let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_mode(0o644);
        header.set_size(manifest.len() as u64);
        tar.append_data(&mut header, "a.yaml", manifest.as_bytes()).unwrap();
        let upload = Upload::tar(&tar.into_inner().unwrap()).env("ARGOCD_APP_REVISION", &format!("{number:040}"));
        let expect = Expect { objects: 1, text: &format!("\"filled {number}\""), times: 1 };
        render(&avp.client("avp"), &upload.app(&format!("app-{}", number % 200)), expect)
    };
    let run_batch = |batch| {
        at_a_time(CLIENTS, calls, |number| call(batch * calls + number));
        resident_mib(&avp.process)
    };
    let memory: Vec<_> = (0..BATCHES).map(run_batch).collect();
    let work = "100,000 calls, each with new content; MiB after each 10,000";
    let line = Line::new(work, series(memory.iter().map(|mib| format!("{mib:.1}")).collect()))
        .goal("last within 10% of first", memory[BATCHES - 1] <= memory[0] * 1.1)
        .memory(&avp.process, None);
    vec![line]
}

fn series(figures: Vec<String>) -> String {
    figures.join(", ")
}

fn files_under(folder: &std::path::Path) -> usize {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.map(|path| if path.is_dir() { files_under(&path) } else { 1 }).sum()
}
