//! AWS's default credential chain, in the SDKs' order.
//!
//! The first source that is configured decides. If it fails, the next is not tried: that would be somebody else.

use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential};

use crate::{
    diagnostic::Diagnostic,
    store::{ReadError, cloud, login::Grant},
};

pub(super) async fn find(context: &Context, region: &str, ambient: bool) -> Result<Grant<Credential>, ReadError> {
    let set = |names: &[&str]| names.iter().any(|name| context.env_var(name).is_some());
    if set(&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]) {
        let found = EnvCredentialProvider::new().provide_credential(context).await;
        return decide(found, "an access key", "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    }
    if set(&["AWS_WEB_IDENTITY_TOKEN_FILE"]) {
        let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
            .with_region(region.to_owned())
            .with_regional_sts_endpoint()
            .with_role_session_name(context.env_var("AWS_ROLE_SESSION_NAME").unwrap_or_else(|| "avp".to_owned()));
        let help = "check AWS_ROLE_ARN, and that the role trusts this service account";
        return decide(provider.provide_credential(context).await, "web identity", help);
    }
    let profiles = DefaultCredentialProvider::builder().no_env().no_web_identity().no_process().no_ecs().no_imds();
    let found = match profiles.build().provide_credential(context).await {
        // The chain would take a program that fails for one that is not configured.
        Ok(None) => ProcessCredentialProvider::new().provide_credential(context).await,
        found => found,
    };
    if !matches!(found, Ok(None)) || set(&["AWS_PROFILE"]) {
        return decide(found, "a profile", "check AWS_PROFILE with `aws sts get-caller-identity`");
    }
    if set(&["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]) {
        let found = ECSCredentialProvider::new().provide_credential(context).await;
        return decide(found, "the container's role", "check the pod identity association");
    }
    let found = if ambient { IMDSv2CredentialProvider::new().provide_credential(context).await.ok() } else { None };
    found.flatten().map(grant).ok_or_else(|| {
        let help = "give the service account an IAM role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        ReadError::Failed(Diagnostic::config("found no AWS credentials").help(help))
    })
}

fn decide(
    found: reqsign_core::Result<Option<Credential>>,
    source: &str,
    help: &str,
) -> Result<Grant<Credential>, ReadError> {
    let login = format!("the AWS login with {source}");
    let found = found.map_err(|error| cloud::login_failure(&login, &error, help))?;
    found.map(grant).ok_or_else(|| ReadError::Failed(Diagnostic::config(format!("{login} failed")).help(help)))
}

fn grant(credential: Credential) -> Grant<Credential> {
    let expires = credential.expires_in;
    cloud::grant(credential, expires)
}
