//! AWS Secrets Manager.

mod credentials;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::{Context, SignRequest};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{
    ReadError, Request, Secret, Store, cloud, common,
    kinds::{AWS, is_alias},
    login::Login,
    remote::{self, Answer, Remote},
    tls::Tls,
};
use crate::{
    diagnostic::Diagnostic,
    policy::{Form, Reach},
    secret::{SecretId, SecretValue, Values},
    settings::Settings,
    workspace::Workspace,
};

const CURRENT: &str = "AWSCURRENT";

/// The key that gives all of a secret's text.
const WHOLE: &str = "SecretString";

/// argocd-vault-plugin's.
const DEFAULT_REGION: &str = "us-east-2";

const BAD_CREDENTIALS: [&str; 6] = [
    "ExpiredTokenException",
    "UnrecognizedClientException",
    "InvalidSignatureException",
    "InvalidClientTokenId",
    "SignatureDoesNotMatch",
    "IncompleteSignature",
];

pub(super) struct Aws {
    remote: Arc<Remote>,
    context: Context,
    login: Login<Credential>,
    region: String,
    endpoint: Option<Url>,
    fips: bool,
    ambient: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Version {
    version_id: String,
    secret_string: Option<String>,
    secret_binary: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    version_ids_to_stages: BTreeMap<String, Vec<String>>,
    deleted_date: Option<Value>,
}

impl Aws {
    pub(super) fn new(settings: &Settings) -> Result<Self, Diagnostic> {
        let region = settings.get("AWS_REGION").or(settings.get("AWS_DEFAULT_REGION")).unwrap_or(DEFAULT_REGION);
        if !common::is_name(region, "-") {
            return Err(Diagnostic::config("the setting AWS_REGION is not valid").help("give one such as eu-west-1"));
        }
        let tls = Tls { roots_path: settings.get("AWS_CA_BUNDLE").map(Into::into), ..Tls::default() };
        let remote = Arc::new(Remote::new("AWS", tls, settings)?);
        Ok(Self {
            context: cloud::context(settings, &["AWS_"], remote.clone())?,
            remote,
            login: Login::default(),
            region: region.to_owned(),
            endpoint: remote::address(settings, "AWS_ENDPOINT_URL_SECRETS_MANAGER")?
                .or(remote::address(settings, "AWS_ENDPOINT_URL")?),
            fips: settings.switch("AWS_USE_FIPS_ENDPOINT")?.unwrap_or(false),
            ambient: common::ambient_allowed(settings)?,
        })
    }

    fn endpoint(&self, region: &str) -> String {
        let fips = if self.fips { "-fips" } else { "" };
        let domain = match region.split('-').next() {
            Some("cn") => "amazonaws.com.cn",
            Some("eusc") => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        self.endpoint
            .as_ref()
            .map_or_else(|| format!("https://secretsmanager{fips}.{region}.{domain}/"), Url::to_string)
    }

    async fn credential(&self) -> Result<Arc<Credential>, ReadError> {
        self.login.token(credentials::find(&self.context, &self.region, self.ambient)).await
    }

    async fn call(&self, action: &str, secret: &SecretId, body: Value) -> Result<Answer, ReadError> {
        let region = arn_region(&secret.path).unwrap_or(&self.region);
        let body = Bytes::from(body.to_string());
        let credential = self.credential().await?;
        let answer = self.send(action, region, &body, &credential).await?;
        if !BAD_CREDENTIALS.contains(&error_code(&answer).as_str()) {
            return Ok(answer);
        }
        self.login.forget(&credential).await;
        self.send(action, region, &body, &*self.credential().await?).await
    }

    async fn send(&self, action: &str, region: &str, body: &Bytes, key: &Credential) -> Result<Answer, ReadError> {
        let call = http::Request::post(self.endpoint(region))
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("secretsmanager.{action}"))
            .header("x-amz-content-sha256", hex::encode(Sha256::digest(body)))
            .body(());
        let (mut head, ()) = match call {
            Ok(call) => call.into_parts(),
            Err(error) => return self.remote.send(Err(error)).await,
        };
        RequestSigner::new("secretsmanager", region)
            .sign_request(&self.context, &mut head, Some(key), None)
            .await
            .map_err(|error| cloud::login_failure("signing for AWS", &error, "check the access key"))?;
        self.remote.send(Ok(http::Request::from_parts(head, body.clone()))).await
    }

    fn failure(&self, secret: &SecretId, answer: &Answer) -> ReadError {
        let name = self.describe(secret);
        match error_code(answer).as_str() {
            "ResourceNotFoundException" => {
                let region = arn_region(&secret.path).unwrap_or(&self.region);
                ReadError::absent(&name, &format!("check the name and version, and that it is in {region}"))
            }
            "InvalidRequestException" => ReadError::absent(&name, "if it is scheduled for deletion, restore it"),
            "ThrottlingException" => ReadError::unreachable("AWS is throttling reads", "try again"),
            "DecryptionFailure" => {
                ReadError::forbidden(format!("AWS cannot decrypt {name}"), "allow kms:Decrypt on its key")
            }
            code if BAD_CREDENTIALS.contains(&code) => {
                ReadError::forbidden(format!("AWS refuses the credentials ({code})"), "check them, and the clock")
            }
            code if code == "AccessDeniedException" || answer.status == 403 => ReadError::forbidden(
                format!("AWS forbids reading {name}"),
                "allow secretsmanager:GetSecretValue on it, and kms:Decrypt on its key",
            ),
            _ => answer.unexpected(),
        }
    }
}

/// The protocol allows a namespace before the code and a URL after it.
fn error_code(answer: &Answer) -> String {
    let code = if answer.status.is_success() { String::new() } else { answer.code("/__type") };
    code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default().to_owned()
}

/// The region goes into a host name, where a label such as `s3` would lead to somebody's bucket.
fn arn_region(path: &str) -> Option<&str> {
    let ["arn", _, "secretsmanager", region, _, _, ..] = path.split(':').collect::<Vec<_>>()[..] else { return None };
    let (words, number) = region.rsplit_once('-')?;
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    (words.contains('-') && words.split('-').all(is_word) && is_number).then_some(region)
}

fn values(version: Version, keys: &BTreeSet<String>) -> Option<Values> {
    let Some(text) = version.secret_string else {
        let bytes = BASE64_STANDARD.decode(version.secret_binary?).ok()?;
        return Some([("SecretBinary".to_owned(), SecretValue::Bytes(bytes))].into());
    };
    let fields = serde_json::from_str(&text).ok().map(common::values);
    if !keys.contains(WHOLE) {
        return fields;
    }
    let mut values = fields.unwrap_or_default();
    values.entry(WHOLE.to_owned()).or_insert(SecretValue::Bytes(text.into_bytes()));
    Some(values)
}

#[async_trait]
impl Store for Aws {
    fn normalise(&self, secret: &SecretId, _: Option<&Workspace>) -> Result<SecretId, Diagnostic> {
        // AWS takes a name as it is: `/a` and `a` are two secrets. RDS and other services make names with `!`.
        let path = &secret.path;
        if !common::is_name(path, "/_+=.@-:!") || (path.contains(':') && arn_region(path).is_none()) {
            return Err(common::bad_path(path, "give a name, or arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME"));
        }
        Ok(common::secret_id(path, secret.version.as_deref().filter(|version| *version != CURRENT)))
    }

    fn form(&self) -> Form<'static> {
        Form::Verbatim
    }

    /// An ARN ends in the name, then optionally `-` and six random characters.
    fn aliases(&self, secret: &SecretId) -> Vec<String> {
        let Some(name) = secret.path.splitn(7, ':').nth(6) else { return Vec::new() };
        let short = name.rsplit_once('-').filter(|(_, suffix)| suffix.len() == 6).map(|(name, _)| name);
        short.into_iter().chain([name]).map(str::to_owned).collect()
    }

    fn reach(&self, _: &SecretId, key: &str) -> Reach {
        if key == WHOLE { Reach::Whole } else { Reach::Key }
    }

    fn describe(&self, secret: &SecretId) -> String {
        common::describe("AWS secret", secret)
    }

    async fn login(&self) -> Result<(), ReadError> {
        self.credential().await.map(drop)
    }

    async fn read(&self, Request { secret, keys, .. }: Request<'_>) -> Result<Secret, ReadError> {
        let body = match &secret.version {
            None => json!({ "SecretId": secret.path }),
            Some(id) if !is_alias(AWS, id) => json!({ "SecretId": secret.path, "VersionId": id }),
            Some(stage) => json!({ "SecretId": secret.path, "VersionStage": stage }),
        };
        let answer = self.call("GetSecretValue", secret, body).await?;
        if !answer.status.is_success() {
            return Err(self.failure(secret, &answer));
        }
        let version: Version = answer.json()?;
        let revision = Some(version.version_id.clone());
        let values = values(version, keys).ok_or_else(|| {
            let message = format!("{} is not a JSON object", self.describe(secret));
            ReadError::unusable(message, "store it as key/value pairs, or use the key SecretString for all its text")
        })?;
        Ok(Secret { values, revision, protected: false })
    }

    async fn revision(&self, secret: &SecretId, keys: &BTreeSet<String>) -> Result<Option<String>, ReadError> {
        let answer = self.call("DescribeSecret", secret, json!({ "SecretId": secret.path })).await?;
        let wanted = secret.version.as_deref().unwrap_or(CURRENT);
        let live = answer.json::<Description>().ok().filter(|description| description.deleted_date.is_none());
        let mut versions = live.into_iter().flat_map(|description| description.version_ids_to_stages);
        match versions.find(|(id, stages)| id == wanted || stages.iter().any(|stage| stage == wanted)) {
            Some((id, _)) => Ok(Some(id)),
            None => Ok(self.read(Request { secret, keys, workspace: None }).await?.revision),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_region_can_go_from_an_arn_into_the_host() {
        let aws = Aws::new(&Settings::default()).unwrap();
        let host = |region| arn_region(&format!("arn:aws:secretsmanager:{region}:1:secret:a")).map(|r| aws.endpoint(r));
        assert_eq!(host("us-gov-west-1").unwrap(), "https://secretsmanager.us-gov-west-1.amazonaws.com/");
        assert_eq!(host("cn-north-1").unwrap(), "https://secretsmanager.cn-north-1.amazonaws.com.cn/");
        for region in ["", "s3", "s3-us-west-2", "example.com/", "a@eu-west-1", "eu-west-1.example", "eu-west-+1"] {
            assert_eq!(host(region), None, "{region}");
        }
    }
}
