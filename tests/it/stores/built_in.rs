//! The stores that every build has, and the types that none has.

use std::{cell::RefCell, path::PathBuf};

use serde_json::{Value, json};

use super::{
    contract::{self, Backend},
    setup::{Setup, file},
};
use crate::support::*;

struct Kubernetes {
    cluster: &'static Cluster,
    account: Account,
}

impl Backend for Kubernetes {
    fn setup(&self) -> Setup {
        Setup::new("kubernetessecret").with("KUBECONFIG", &self.account.kubeconfig)
    }

    fn path(&self, name: &str) -> String {
        format!("{}:{name}", self.account.namespace)
    }

    fn put(&self, name: &str, value: &Value) -> Option<String> {
        self.cluster.put_secret(&self.account.namespace, name, &[(name, value.as_str().unwrap())]);
        None
    }

    fn refused(&self) -> Option<(Setup, &'static str)> {
        let stranger = self.cluster.account(&self.account.namespace, "stranger");
        Some((self.setup().with("KUBECONFIG", stranger.kubeconfig), "not allowed to get"))
    }

    fn reads(&self) -> Option<usize> {
        Some(self.cluster.secret_reads(&self.account))
    }
}

#[test]
fn kubernetes_secrets_keep_the_contract() {
    let cluster = Cluster::shared();
    contract::check(&Kubernetes { cluster, account: cluster.secret_reader(&cluster.namespace("contract")) });
}

struct SecretsFile {
    file: PathBuf,
    content: RefCell<Value>,
}

impl Backend for SecretsFile {
    const TYPED: bool = true;

    fn setup(&self) -> Setup {
        Setup { args: vec!["--secrets".to_owned(), self.file.display().to_string()], ..Setup::new("") }
    }

    fn path(&self, name: &str) -> String {
        name.to_owned()
    }

    fn put(&self, name: &str, value: &Value) -> Option<String> {
        self.content.borrow_mut()[name] = json!({ name: value });
        std::fs::rename(file(self.content.borrow().to_string()), &self.file).unwrap();
        None
    }

    fn refused(&self) -> Option<(Setup, &'static str)> {
        None
    }
}

#[test]
fn a_secrets_file_keeps_the_contract() {
    contract::check(&SecretsFile { file: file("{}"), content: json!({}).into() });
}

#[test]
fn a_type_that_is_not_built_in_points_to_exec_and_a_misspelt_one_to_its_name() {
    for kind in ["ibmsecretsmanager", "yandexcloudlockbox", "keepersecretsmanager", "delineasecretserver"] {
        Setup::new(kind).refuses("<path:a#b>", "AVP_TYPE=exec");
    }
    Setup::new("awssecretmanager").refuses("<path:a#b>", "did you mean \"awssecretsmanager\"?");
}
