//! AWS Secrets Manager, against `moto`, which checks signatures and IAM policies.

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::{get, post, put},
};
use serde_json::{Value, json};

use super::{
    contract::{self, Backend, Polling},
    setup::{CANARY, Setup, file, widget},
};
use crate::support::*;

const REGION: &str = "us-east-2";
const PASSWORD: &str = "<path:team/password#password>";

struct Moto {
    url: String,
    key: [String; 2],
    _process: Process,
}

impl Moto {
    fn start() -> Self {
        let port = free_port();
        let mut process =
            Process::spawn(command(tool("moto_server")).args(["-H", "127.0.0.1", "-p", &port.to_string()]));
        wait_for_port(&mut process, port);
        let mut moto = Self { url: format!("http://127.0.0.1:{port}"), key: Default::default(), _process: process };
        let policy = json!({
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "secretsmanager:*", "Resource": "*"}],
        });
        let policy = [("PolicyName", "read"), ("PolicyDocument", &policy.to_string())];
        moto.key = moto.user("argo");
        moto.iam("PutUserPolicy", &[("UserName", "argo"), policy[0], policy[1]]);
        moto
    }

    /// A call by the administrator, for which checks are switched off.
    fn admin(&self, service: &str, region: &str, headers: &[(&str, &str)], body: String) -> String {
        let client = http_client(None);
        let unchecked = |calls: &'static str| {
            let reset = client.post(format!("{}/moto-api/reset-auth", self.url)).header("content-type", "text/plain");
            reset.body(calls).send().unwrap().error_for_status().unwrap();
        };
        unchecked("inf");
        let scope = format!("AWS4-HMAC-SHA256 Credential=admin/20200101/{region}/{service}/aws4_request, Signature=0");
        let call = client.post(&self.url).header("authorization", scope).body(body);
        let answer = headers.iter().fold(call, |call, (name, value)| call.header(*name, *value)).send().unwrap();
        unchecked("0");
        answer.text().unwrap()
    }

    fn iam(&self, action: &str, fields: &[(&str, &str)]) -> String {
        let mut form = url::form_urlencoded::Serializer::new(format!("Version=2010-05-08&Action={action}"));
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        self.admin("iam", "us-east-1", &headers, form.extend_pairs(fields).finish())
    }

    /// The id and secret of a new user's access key.
    fn user(&self, name: &str) -> [String; 2] {
        self.iam("CreateUser", &[("UserName", name)]);
        let xml = self.iam("CreateAccessKey", &[("UserName", name)]);
        ["<AccessKeyId>", "<SecretAccessKey>"]
            .map(|tag| xml.split(tag).nth(1).and_then(|rest| rest.split('<').next()).expect(&xml).to_owned())
    }

    fn call(&self, region: &str, action: &str, body: Value) -> Value {
        let target = format!("secretsmanager.{action}");
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];
        serde_json::from_str(&self.admin("secretsmanager", region, &headers, body.to_string())).unwrap()
    }

    fn keyless(&self) -> Setup {
        Setup::new("awssecretsmanager").with("AWS_ENDPOINT_URL", &self.url)
    }

    fn with_key(&self, [id, secret]: &[String; 2]) -> Setup {
        self.keyless().with("AWS_ACCESS_KEY_ID", id).with("AWS_SECRET_ACCESS_KEY", secret)
    }
}

impl Backend for Moto {
    const TYPED: bool = true;
    const POLLING: Polling = Polling::Metadata;

    fn setup(&self) -> Setup {
        self.with_key(&self.key)
    }

    fn path(&self, name: &str) -> String {
        format!("team/{name}")
    }

    fn put(&self, name: &str, value: &Value) -> Option<String> {
        self.call(REGION, "CreateSecret", json!({"Name": self.path(name)}));
        let body = json!({"SecretId": self.path(name), "SecretString": json!({ name: value }).to_string()});
        Some(self.call(REGION, "PutSecretValue", body)["VersionId"].as_str().unwrap().to_owned())
    }

    fn refused(&self) -> Option<(Setup, &'static str)> {
        Some((self.with_key(&self.user("stranger")), "AWS forbids reading"))
    }

    fn served_by(&self, url: &str) -> Option<Setup> {
        Some(self.setup().with("AWS_ENDPOINT_URL_SECRETS_MANAGER", url))
    }
}

#[test]
fn aws_keeps_the_contract_and_reads_arns_stages_and_binary_secrets() {
    let moto = Moto::start();
    contract::check(&moto);
    let setup = moto.setup();

    moto.put("staged", &json!("before"));
    moto.put("staged", &json!("now"));
    assert_eq!(setup.fill("<path:team/staged#staged#AWSPREVIOUS> <path:team/staged#staged#AWSCURRENT>"), "before now");
    setup.refuses("<path:team/staged#staged#AWSPENDING>", "does not exist");

    let far = moto.call("eu-west-1", "CreateSecret", json!({"Name": "far", "SecretBinary": "/wAB"}));
    assert_eq!(setup.fill(&format!("<path:{}#SecretBinary | base64encode>", far["ARN"].as_str().unwrap())), "/wAB");
    assert_eq!(setup.with("AWS_REGION", "eu-west-1").fill("<path:far#SecretBinary | base64encode>"), "/wAB");
    setup.refuses("<path:far#SecretBinary>", "that it is in us-east-2");

    moto.call(REGION, "CreateSecret", json!({"Name": "plain", "SecretString": CANARY}));
    setup.refuses("<path:plain#password>", "is not a JSON object");
    assert_eq!(setup.fill("<path:plain#SecretString>"), CANARY);
    let guarded = setup.under_rule(json!({"allow": ["team/*"], "deny": ["team/staged#staged"]}));
    guarded.refuses("<path:team/staged#SecretString>", "the policy does not allow");
    moto.call(REGION, "DeleteSecret", json!({"SecretId": "plain"}));
    setup.refuses("<path:plain#SecretString>", "scheduled for deletion");
}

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
fn identities() -> (HttpServer, Setup) {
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
            .route("/latest/api/token", put("token"))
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
    let (server, node) = identities();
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
