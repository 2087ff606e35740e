//! Where the AWS stores find their credentials.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::{MethodRouter, get, post, put},
};
use serde_json::json;

use super::moto::Moto;
use crate::{
    stores::{
        contract::Backend,
        setup::{CANARY, Setup, file, widget},
    },
    support::*,
};

const PASSWORD: &str = "<path:team/password#password>";

#[test]
fn the_first_configured_source_of_aws_credentials_decides() {
    let moto = Moto::start();
    moto.put("password", &json!(CANARY));
    moto.setup().with("AWS_SECRET_ACCESS_KEY", CANARY).refuses(PASSWORD, "AWS ");
    moto.keyless().refuses(PASSWORD, "found no AWS credentials");

    let [id, secret] = &moto.key;
    let profile = format!("[team]\r\naws_access_key_id = {id}\r\naws_secret_access_key = {secret}\r\n");
    let home = folder(&[(".aws/credentials", &profile)]);
    let at_home = moto.keyless().with("HOME", &home).with("AWS_PROFILE", "team");
    assert_eq!(at_home.fill(PASSWORD), CANARY);
    at_home.with("AVP_AMBIENT_CREDENTIALS", "false").refuses(PASSWORD, "AWS_PROFILE");

    let printed = file(json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret}).to_string());
    let config = file(format!("[default]\ncredential_process = cat {}\n", printed.display()));
    assert_eq!(moto.keyless().with("AWS_CONFIG_FILE", config).fill(PASSWORD), CANARY);
}

/// Plays STS, the node's metadata service and Secrets Manager, whose secret is the key that signed the call.
fn identities(imds_token: MethodRouter) -> (HttpServer, Setup) {
    let sts = async |form: String| match form.contains("WebIdentityToken=good") && form.contains("RoleArn=arn") {
        true => (StatusCode::OK, include_str!("sts.xml").to_owned()),
        false => (StatusCode::FORBIDDEN, CANARY.to_owned()),
    };
    let secrets = async |headers: HeaderMap| {
        let signer = headers["authorization"].to_str().unwrap().split(['=', '/']).nth(1).unwrap();
        let session = headers["x-amz-security-token"].to_str().unwrap();
        let text = json!({"password": format!("{signer} {session}")}).to_string();
        json!({"VersionId": "1", "SecretString": text}).to_string()
    };
    let node = json!({
        "Code": "Success",
        "AccessKeyId": "NODE",
        "SecretAccessKey": CANARY,
        "Token": "session",
        "Expiration": "2999-01-01T00:00:00Z",
    });
    let role = node.to_string().replace("NODE", "POD");
    let pod = async |headers: HeaderMap| match headers["authorization"] == "good" {
        true => (StatusCode::OK, role),
        false => (StatusCode::FORBIDDEN, CANARY.to_owned()),
    };
    let server = HttpServer::start(
        Router::new()
            .route("/sts/", post(sts))
            .route("/", post(secrets))
            .route("/pod", get(pod))
            .route("/latest/api/token", imds_token)
            .route("/latest/meta-data/iam/security-credentials/", get("node"))
            .route("/latest/meta-data/iam/security-credentials/node", get(node.to_string())),
    );
    let setup = Setup::new("awssecretsmanager")
        .with("AWS_ENDPOINT_URL", server.url())
        .with("AWS_ENDPOINT_URL_STS", format!("{}/sts", server.url()))
        .with("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url())
        .with("AWS_EC2_METADATA_DISABLED", "false");
    (server, setup)
}

#[test]
fn a_role_is_assumed_once_and_its_failure_never_falls_back_to_the_node() {
    let (server, node) = identities(put("token"));
    let role = node.with("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/argo");
    let web = role.with("AWS_WEB_IDENTITY_TOKEN_FILE", file("good\n"));
    let sidecar = web.sidecar().start();
    for _ in 0..2 {
        assert_eq!(sidecar.client("avp").generate(&web.upload(&widget(PASSWORD))).unwrap()[0]["spec"], "WEB session");
    }
    assert_eq!(server.requests(), ["POST /sts/", "POST /", "POST /"]);

    role.with("AWS_WEB_IDENTITY_TOKEN_FILE", file(CANARY)).refuses(PASSWORD, "web identity is refused");
    let pod = node.with("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/pod", server.url()));
    assert_eq!(pod.with("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file("good")).fill(PASSWORD), "POD session");
    pod.with("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file(CANARY)).refuses(PASSWORD, "the container's role");
    let broken = file("[default]\ncredential_process = false\n");
    node.with("AWS_CONFIG_FILE", broken).refuses(PASSWORD, "login with a profile");
    node.with("AVP_AMBIENT_CREDENTIALS", "false").refuses(PASSWORD, "found no AWS credentials");
    assert!(server.requests().iter().all(|request| !request.contains("/latest/")));
    assert_eq!(node.fill(PASSWORD), "NODE session");
}

#[test]
fn the_nodes_role_is_read_by_imdsv1_when_no_token_comes_unless_that_is_switched_off() {
    let refusals = [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED].map(put);
    for token in refusals.into_iter().chain([put(std::future::pending::<()>)]) {
        let (_server, node) = identities(token);
        assert_eq!(node.fill(PASSWORD), "NODE session");
        node.with("AWS_EC2_METADATA_V1_DISABLED", "true").refuses(PASSWORD, "hop limit");
    }
}
