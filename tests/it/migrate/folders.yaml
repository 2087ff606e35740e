# Each app gives one Secret, with the key `password`.
chart/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
chart/values.yaml: "password: none"
chart/prod.yaml: "password: <path:db#password>"
chart/templates/secret.yaml: |
  {{- if not .Values.disabled }}
  apiVersion: v1
  kind: Secret
  metadata: {name: {{ .Release.Name }}}
  data:
    password: {{ .Values.password | b64enc }}
    values: {{ omit .Values "password" | toJson | b64enc }}
    {{- if .Values.random }}
    token: {{ randAlphaNum 20 | b64enc }}
    {{- end }}
  {{- end }}
values/web/prod.yaml: "password: <path:db#password>"
values/common.yaml: "size: 2"
base/kustomization.yaml: "resources: [secret.yaml]"
base/secret.yaml: "{apiVersion: v1, kind: Secret, metadata: {name: base}, stringData: {password: '<path:db#password>'}}"
overlay/kustomization.yaml: "resources: [../base]"
plain/secret.yaml: "{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {password: '<path:db#password>'}}"
plain/old/map.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"
jsonnet/main.jsonnet: "function(name) (import 'secret.libsonnet')(name, std.extVar('password'))"
lib/secret.libsonnet: "function(name, v) {apiVersion: 'v1', kind: 'Secret', metadata: {name: name}, stringData: {password: v}}"
