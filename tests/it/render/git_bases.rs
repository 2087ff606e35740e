//! A kustomization whose base is in a private git repo.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use axum::{
    Router,
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};

use crate::{
    fixtures::{SECRETS, config_map, refused, value},
    support::{Authority, GitRepo, HttpServer, Sidecar, Upload, command, copy_tree, temp_dir, tool, write},
};

const PASSWORD: &str = "canary-git-password";

fn base() -> GitRepo {
    GitRepo::with_files(&[
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("<path:db#user>")),
    ])
}

fn overlay(url: &str) -> Upload {
    Upload::files(&[("kustomization.yaml", &format!("resources: ['{url}/team/repo.git//base?ref=main']"))])
}

/// git's smart HTTP protocol, version 2, with git's own `upload-pack` behind it.
fn serve(repo: &Path, method: &Method, headers: &HeaderMap, body: &[u8]) -> Response {
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("reader:{PASSWORD}")));
    if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != login) {
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="git""#)]).into_response();
    }
    let (flags, kind) =
        if method == Method::GET { (&["--advertise-refs"][..], "advertisement") } else { (&[][..], "result") };
    let folder = temp_dir();
    let request = fs::File::open(write(folder.path().join("request"), body)).unwrap();
    let mut git = command("git");
    git.env("GIT_PROTOCOL", "version=2").args(["upload-pack", "--stateless-rpc"]).args(flags).arg(repo).stdin(request);
    ([(header::CONTENT_TYPE, format!("application/x-git-upload-pack-{kind}"))], git.output().unwrap().stdout)
        .into_response()
}

#[test]
fn a_base_over_https_needs_the_operators_login_and_authority() {
    let (repo, authority, home) = (base(), Authority::new(), temp_dir());
    let path = repo.path().to_owned();
    let answer = async move |method: Method, headers: HeaderMap, body: Bytes| serve(&path, &method, &headers, &body);
    let server = HttpServer::start_tls(Router::new().fallback(answer), &authority);
    let logins = home.path().join("git logins");
    let sidecar = || Sidecar::avp().secrets(SECRETS).env("AVP_GIT_CREDENTIALS", &logins);
    let (trusting, doubting) = (sidecar().env("AVP_GIT_CA_FILE", authority.file()).start(), sidecar().start());
    let render = |sidecar: &Sidecar, line: &str| {
        write(&logins, line);
        let rendered = sidecar.client("avp").generate(&overlay(server.url()));
        assert_eq!(fs::read_to_string(&logins).unwrap(), line);
        assert!(!format!("{rendered:?}{}", sidecar.log()).contains(PASSWORD));
        rendered
    };
    let login = format!("https://reader:{PASSWORD}@{}\n", server.address());
    assert_eq!(value(render(&trusting, &login)), "admin");
    refused(render(&trusting, &login.replace('@', "-wrong@")), &["Authentication failed", "AVP_GIT_CREDENTIALS"]);
    refused(render(&trusting, &login.replace("127.0.0.1", "localhost")), &["could not read Username"]);
    refused(render(&doubting, &login), &["certificate"]);
}

/// A script stands in for ssh: it shows its arguments, or else serves the repo itself.
#[test]
fn a_base_over_ssh_gets_the_operators_key_and_known_hosts() {
    let (programs, home) = (temp_dir(), temp_dir());
    copy_tree(base().path(), programs.path().join("repo"));
    let (key, hosts) = (write(home.path().join("the key"), "key"), write(home.path().join("known hosts"), "hosts"));
    let wanted = format!(
        "-o|BatchMode=yes|-o|StrictHostKeyChecking=yes|-o|UserKnownHostsFile=\"{}\"|-o|IdentitiesOnly=yes|-i|{}|",
        hosts.display(),
        key.display()
    );
    let script = format!(
        "#!/bin/sh\nIFS='|'\ncase \"$*\" in '{wanted}'*) ;; *) echo \"$*\" >&2; exit 1;; esac\n\
         cat '{}' '{}' >/dev/null && exec git upload-pack '{}/repo'\n",
        key.display(),
        hosts.display(),
        programs.path().display()
    );
    fs::set_permissions(write(programs.path().join("ssh"), script), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}:/usr/bin:/bin", programs.path().display(), tool("kustomize").parent().unwrap().display());
    let sidecar = Sidecar::avp().secrets(SECRETS).env("PATH", path);
    let sidecar = sidecar.env("AVP_GIT_SSH_KEY", key).env("AVP_GIT_KNOWN_HOSTS", hosts).start();
    assert_eq!(value(sidecar.client("avp").generate(&overlay("ssh://git@127.0.0.1"))), "admin");
}
