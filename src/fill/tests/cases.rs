use super::*;

#[test]
fn every_recorded_manifest_is_filled_as_wanted() {
    let file: Value = serde_json::from_str(include_str!("../../../tests/cases/fill.json")).unwrap();
    for case in file["cases"].as_array().unwrap() {
        let (name, want, input) = (&case["name"], &case["want"], case["input"].as_str().unwrap());
        let got = run(yaml(input), &file["secrets"], &Options::default());
        assert!(got == Ok(yaml(input)) || mentions(input.as_bytes()), "{name}");
        if let Some(fragments) = want["error"].as_array() {
            let message = got.unwrap_err().to_string();
            assert!(fragments.iter().all(|part| message.contains(part.as_str().unwrap())), "{name}: {message}");
            let values = file["secrets"]["argocd:app"].as_object().unwrap().values().filter_map(Value::as_str);
            assert!(values.filter(|value| value.len() > 3).all(|value| !message.contains(value)), "{name}: {message}");
        } else if let Some(pointer) = want["at"].as_str() {
            let found = got.unwrap().pointer(pointer).unwrap().clone();
            let decodings = want["decode"].as_array().into_iter().flatten().filter_map(Value::as_str);
            assert_eq!(decodings.fold(found, |value, how| decode(&value, how)), want["equals"], "{name}");
        } else {
            assert_eq!(Value::from(vec![got.unwrap()]), want["ok"], "{name}");
        }
    }
}
