//! Binary values in a file that the real `sops` made.

use serde_json::json;

use crate::support::*;

#[test]
fn a_binary_value_is_handed_on_as_bytes_and_spoils_no_other_key() {
    let key = command(tool("age-keygen")).run().success();
    let recipient = command(tool("age-keygen")).arg("-y").run_with_input(&key).success();
    let repo = folder(&[("s.yaml", "a: b\nbin: !!binary /w==\nlist: [!!binary /w==]\n")]);
    let mut sops = command(tool("sops"));
    sops.current_dir(&repo).env("SOPS_DISABLE_VERSION_CHECK", "true");
    sops.args(["--encrypt", "--in-place", "--age", recipient.trim(), "s.yaml"]).run().success();

    let fill = |spec: &str| {
        let object = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "t"}, "spec": spec});
        let mut avp = avp_as("argocd-vault-plugin");
        avp.current_dir(&repo).env("AVP_TYPE", "sops").env("SOPS_AGE_KEY", &key);
        avp.args(["generate", "-"]).run_with_input(object.to_string())
    };
    assert_eq!(fill("<path:s.yaml#a> <path:s.yaml#bin | base64encode>").objects()[0]["spec"], "b /w==");
    assert!(fill("<path:s.yaml#list>").failure().contains("holds binary data inside"));
}
