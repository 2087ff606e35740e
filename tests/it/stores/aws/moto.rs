//! `moto`, which plays AWS and checks signatures and IAM policies.

use serde_json::{Value, json};

use crate::{stores::setup::Setup, support::*};

pub const REGION: &str = "us-east-2";

pub struct Moto {
    pub url: String,
    pub key: [String; 2],
    _process: Process,
}

impl Moto {
    pub fn start() -> Self {
        let port = free_port();
        let mut process =
            Process::spawn(command(tool("moto_server")).args(["-H", "127.0.0.1", "-p", &port.to_string()]));
        wait_for_port(&mut process, port);
        let mut moto = Self { url: format!("http://127.0.0.1:{port}"), key: Default::default(), _process: process };
        let policy = json!({
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": ["secretsmanager:*", "ssm:GetParameters", "ssm:GetParametersByPath"], "Resource": "*"}],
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
    pub fn user(&self, name: &str) -> [String; 2] {
        self.iam("CreateUser", &[("UserName", name)]);
        let xml = self.iam("CreateAccessKey", &[("UserName", name)]);
        ["<AccessKeyId>", "<SecretAccessKey>"]
            .map(|tag| xml.split(tag).nth(1).and_then(|rest| rest.split('<').next()).expect(&xml).to_owned())
    }

    pub fn call(&self, region: &str, action: &str, body: Value) -> Value {
        let (service, target) =
            if action.contains("Parameter") { ("ssm", "AmazonSSM") } else { ("secretsmanager", "secretsmanager") };
        let target = format!("{target}.{action}");
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];
        serde_json::from_str(&self.admin(service, region, &headers, body.to_string())).unwrap()
    }

    pub fn keyless(&self) -> Setup {
        Setup::new("awssecretsmanager").with("AWS_ENDPOINT_URL", &self.url)
    }

    pub fn with_key(&self, [id, secret]: &[String; 2]) -> Setup {
        self.keyless().with("AWS_ACCESS_KEY_ID", id).with("AWS_SECRET_ACCESS_KEY", secret)
    }
}
