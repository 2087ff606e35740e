//! AWS Systems Manager Parameter Store.

use serde_json::{Map, Value, json};

use super::moto::{Moto, REGION};
use crate::stores::{
    contract::{self, Backend, Polling},
    setup::{CANARY, Setup},
};

struct Parameters(Moto);

impl Parameters {
    fn write(&self, name: &str, kind: &str, value: &Value) -> String {
        let body = json!({"Name": name, "Type": kind, "Value": value, "Overwrite": true});
        self.0.call(REGION, "PutParameter", body)["Version"].to_string()
    }
}

impl Backend for Parameters {
    const POLLING: Polling = Polling::Metadata;

    fn setup(&self) -> Setup {
        self.0.setup().with("AVP_TYPE", "awsssm")
    }

    fn path(&self, name: &str) -> String {
        format!("/team/{name}")
    }

    fn put(&self, name: &str, value: &Value) -> Option<String> {
        Some(self.write(&format!("/team/{name}/{name}"), "SecureString", value))
    }

    fn refused(&self) -> Option<(Setup, &'static str)> {
        Some((self.0.with_key(&self.0.user("stranger")).with("AVP_TYPE", "awsssm"), "AWS forbids reading"))
    }

    fn served_by(&self, url: &str) -> Option<Setup> {
        Some(self.setup().with("AWS_ENDPOINT_URL_SSM", url))
    }
}

#[test]
fn parameter_store_keeps_the_contract_and_reads_labels_and_whole_prefixes() {
    let store = Parameters(Moto::start());
    contract::check(&store);
    let setup = store.setup();

    store.put("labelled", &json!("before"));
    let label = json!({"Name": "/team/labelled/labelled", "ParameterVersion": 1, "Labels": ["stable"]});
    store.0.call(REGION, "LabelParameterVersion", label);
    store.put("labelled", &json!("now"));
    assert_eq!(setup.fill("<path:/team/labelled#labelled#stable> <path:team//labelled/#labelled>"), "before now");
    assert_eq!(setup.fill("<path:/team/labelled#*#stable>"), json!({"labelled": "before"}));
    setup.refuses("<path:/team/labelled#labelled#9>", "has that version or label");

    // More keys than one call or one page holds, and one that lies deeper.
    let many: Map<_, _> = (0..23).map(|index| (format!("key{index}"), json!(format!("value {index}")))).collect();
    many.iter().for_each(|(key, value)| drop(store.write(&format!("/many/{key}"), "String", value)));
    store.write("/many/deeper/key", "SecureString", &json!(CANARY));
    assert_eq!(setup.fill("<path:/many#*>"), json!(many));
    let each: Vec<_> = many.keys().map(|key| format!("<path:/many#{key}>")).collect();
    assert_eq!(setup.fill(&each.join(",")), many.values().filter_map(Value::as_str).collect::<Vec<_>>().join(","));

    store.write("flat", "StringList", &json!("a,b"));
    assert_eq!(setup.fill("<path:/#flat>"), "a,b");

    let guarded = setup.under_rule(json!({"allow": ["/many"]}));
    assert_eq!(guarded.fill("<path:/many#key1>"), "value 1");
    guarded.refuses("<path:/many#deeper/key>", "has no key");
    guarded.refuses("<path:/many/deeper#key>", "the policy does not allow");
    setup.refuses("<path:/aws/reference/secretsmanager#db>", "awssecretsmanager");
}
