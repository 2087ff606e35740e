use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{generate, sample, soup};
use crate::support::{Run, command, tool};

const VALUES: &str = "a¦b c¦1¦0¦.¦e3¦_¦true¦no¦null¦~¦ ¦\n¦\n¦\r\n¦\t¦: ¦:¦ #¦---¦...¦- ¦?¦,¦[¦]¦{¦}¦'¦\"¦\\¦/¦&¦*¦!¦|¦>¦%¦\
    @¦<<¦=¦é¦😀¦\0¦\x1b¦\x7f¦\u{85}¦\u{2028}¦\u{feff}";

/// Runs `input` through kubectl's own reader, with no cluster.
fn kubectl(input: &str, output: &str) -> String {
    let mut kubectl = command(tool("kubectl"));
    kubectl.args(["label", "--local", "-f", "-", "read=yes", "-o", output]).run_with_input(input).success()
}

fn specs(input: &str) -> Vec<Value> {
    let printed = kubectl(input, "json");
    serde_json::Deserializer::from_str(&printed)
        .into_iter::<Value>()
        .map(|object| object.unwrap()["spec"].take())
        .collect()
}

fn thing(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: t}}\nspec:\n{spec}")
}

/// Arbitrary values, and a secrets file that holds each under its index.
fn values() -> (Vec<String>, String) {
    let values = sample(soup(VALUES, 4));
    let keys: Value = values.iter().enumerate().map(|(index, value)| (format!("k{index}"), value.as_str())).collect();
    let secrets = json!({"s": keys}).to_string();
    (values, secrets)
}

/// A placeholder in each scalar style.
fn styles(index: usize) -> String {
    let spec = "  plain: @\n  flow: [@]\n  among: x @ y\n  single: '@'\n  double: \"@\"\n  literal: |\n    @\n  \
        stripped: |-\n    @\n  folded: >\n    x\n    @\n  key:\n    @: v\n";
    thing(&spec.replace('@', &format!("<path:s#k{index}>")))
}

fn filled_styles(value: &str, alone: Value) -> Value {
    json!({
        "plain": alone, "flow": [alone], "among": format!("x {value} y"), "single": value, "double": value,
        "literal": format!("{value}\n"), "stripped": value, "folded": format!("x {value}\n"), "key": {value: "v"},
    })
}

#[test]
fn the_yaml_and_json_outputs_both_give_kubectl_each_value_exactly() {
    let (values, secrets) = values();
    let input = (0..values.len()).map(styles).collect::<Vec<_>>().join("---\n");
    for format in ["yaml", "json"] {
        let specs = specs(&generate(&secrets).args(["-", "-o", format]).run_with_input(&input).success());
        assert_eq!(specs.len(), values.len());
        for (spec, value) in specs.iter().zip(&values) {
            assert_eq!(spec, &filled_styles(value, value.as_str().into()), "as {format}");
        }
    }
}

#[test]
fn kubectl_reads_each_value_back_from_embedded_yaml_under_base64() {
    let (values, secrets) = values();
    let data: Value =
        (0..values.len()).map(|index| (format!("{index:09}"), BASE64_STANDARD.encode(styles(index)))).collect();
    let input = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "t"}, "data": data});
    let filled = generate(&secrets).arg("-").run_with_input(input.to_string()).objects();
    let decode = |text: &Value| String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap();
    let specs = specs(&filled[0]["data"].as_object().unwrap().values().map(decode).collect::<Vec<_>>().join("---\n"));
    assert_eq!(specs.len(), values.len());
    for (spec, value) in specs.iter().zip(&values) {
        let alone = match serde_json::from_str(value) {
            Ok(Value::Number(number)) if value.trim() == value => {
                assert_eq!(spec["plain"].as_f64(), number.as_f64());
                spec["plain"].clone()
            }
            Ok(Value::Bool(typed)) if value.trim() == value => typed.into(),
            Ok(typed @ (Value::Array(_) | Value::Object(_))) => typed,
            _ => value.as_str().into(),
        };
        assert_eq!(spec, &filled_styles(value, alone));
    }
}

#[test]
fn jsonpath_prints_what_kubectl_prints() {
    let list = json!([{"k": "x", "n": 1, "t": [1, 2]}, {"k": "y", "n": 2, "t": [3], "on": true}, {"k": "z)", "n": 3, "t": [4]}]);
    let data = json!({"spec": {"l": list, "a.b": "dot", "o": {"h": "<&>"}, "f": 1.5, "empty": []}});
    let object = thing(&format!("  {}", data["spec"]));
    let secrets = json!({"s": {"v": data.to_string()}}).to_string();
    for path in include_str!("../../cases/jsonpath.txt").lines() {
        let filled = generate(&secrets).args(["--text", "-"]).run_with_input(format!("<path:s#v | jsonPath {path}>"));
        assert_eq!(filled.success(), kubectl(&object, &format!("jsonpath={path}")), "{path}");
    }
}
