//! Generated charts, manifests and repos. The same arguments give the same bytes.

use std::{fmt::Write, path::Path};

use sha2::{Digest, Sha256};

use crate::{lab::placeholder, support::write};

/// The objects that [`small_chart`] renders.
pub const SMALL_CHART_OBJECTS: usize = 3;
/// The objects that [`large_chart`] renders.
pub const LARGE_CHART_OBJECTS: usize = SMALL_CHART_OBJECTS + 3;

const HELPERS: &str = r#"{{- define "labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}
"#;

const WORKLOAD: &str = r#"apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "labels" . | nindent 4 }}
stringData: {{- toYaml .Values.secrets | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {{- include "labels" . | nindent 4 }}
  ports: [{name: http, port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
    spec:
      containers:
        - name: web
          image: {{ .Values.image }}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
"#;

/// A Secret, a Service and a Deployment.
pub fn small_chart(folder: &Path, placeholders: usize, secrets: usize) {
    let mut values = "image: registry.example.com/web:1\nsecrets:\n".to_owned();
    for number in 0..placeholders {
        writeln!(values, "  SETTING_{number}: {}", placeholder(number, secrets)).unwrap();
    }
    write(folder.join("Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    write(folder.join("values.yaml"), values);
    write(folder.join("templates/_helpers.tpl"), HELPERS);
    write(folder.join("templates/workload.yaml"), WORKLOAD);
}

/// The small chart with two placeholders, and CRDs of this size together.
pub fn large_chart(folder: &Path, bytes: usize) {
    let count = LARGE_CHART_OBJECTS - SMALL_CHART_OBJECTS;
    small_chart(folder, 2, 1);
    crds(folder, count, bytes / count);
}

/// A ConfigMap whose key `v` is this text.
pub fn config_map(value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: app}}\ndata:\n  v: '{value}'\n")
}

/// Adds templates with a CRD each, shaped like generated ones: deep, repetitive, and about a third prose.
pub fn crds(chart: &Path, count: usize, bytes_each: usize) {
    for number in 0..count {
        let mut text = format!(
            "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kind{number}s.example.com
  labels: {{{{- include \"labels\" . | nindent 4 }}}}
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: Kind{number}, plural: kind{number}s}}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
"
        );
        let mut field = 0;
        while text.len() < bytes_each {
            schema(&mut text, field, 5, 3);
            field += 1;
        }
        write(chart.join(format!("templates/crds/kind{number}.yaml")), text);
    }
}

fn schema(text: &mut String, field: usize, level: usize, depth: usize) {
    let indent = "  ".repeat(level);
    writeln!(text, "{indent}field{field}:").unwrap();
    if field.is_multiple_of(2) {
        let lines = [0, 1].map(|line| prose((field % 50 + depth * 50) * 2 + line, 60));
        writeln!(text, "{indent}  description: |-\n{indent}    {}\n{indent}    {}", lines[0], lines[1]).unwrap();
    }
    if depth == 0 {
        writeln!(text, "{indent}  type: string").unwrap();
        return;
    }
    writeln!(text, "{indent}  type: object\n{indent}  properties:").unwrap();
    for child in 0..4 {
        schema(text, field * 4 + child, level + 2, depth - 1);
    }
}

/// Words that compress about as well as source code does.
fn prose(seed: usize, bytes: usize) -> String {
    const WORDS: &str = "the of a resource name is used to select which cluster source target revision holds \
        options for each status condition when set default value must be empty list that controls path policy";
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let noise = (0..).flat_map(|block| Sha256::digest(format!("{seed}/{block}")).to_vec());
    let mut text = "It".to_owned();
    for byte in noise {
        if text.len() >= bytes {
            break;
        }
        text.extend([" ", words[usize::from(byte) % words.len()]]);
    }
    text
}

/// ConfigMaps, dealt out over files, with placeholders for one Secret dealt out over them.
pub fn plain(folder: &Path, files: usize, objects: usize, placeholders: usize) {
    for file in 0..files {
        let mut text = String::new();
        for object in (file..objects).step_by(files) {
            let about = prose(object, 200);
            write!(text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: map-{object}\n").unwrap();
            write!(text, "  labels:\n    app.kubernetes.io/name: web\ndata:\n  about: {about}\n").unwrap();
            for number in (object..placeholders).step_by(objects) {
                writeln!(text, "  setting-{number}: {}", placeholder(number, 1)).unwrap();
            }
        }
        write(folder.join(format!("{file}.yaml")), text);
    }
}

/// The rest of a monorepo: files that no app reads.
pub fn bulk(folder: &Path, files: usize, bytes_each: usize) {
    for file in 0..files {
        write(folder.join(format!("{}/{file}.txt", file / 30)), prose(file, bytes_each));
    }
}
