# Files with mistakes, by name.
values.yaml: |
  noKey: <path:db>
  unclosed: "<path:db#password"
  tooMany: <path:db#a#1#2>
  modifier: <path:db#password | base64encod>
  argument: "port <path:db#ca | indent four>"
  comment: <path:db #password>
  colon: <path: db#password>
  encoded: PHBhdGg6ZGIjcGFzc3dvcmQgfCB1cHBlcj4=
  embedded: |
    user: admin
    token: <path:db#token | trimm>
flow.yaml: |
  args: [--config, <path:db#config | jsonPath {.host}>]
  more: [<path:db #user>]
  last: 1
secret.yaml: |
  apiVersion: v1
  kind: Secret
  metadata:
    name: db
    annotations:
      avp.kubernetes.io/pth: db
      avp.k8s.io/ignore: "true"
      avp.kubernetes.io/colour: red
  data:
    user: <path:db#user>
    password: bWFkZS11cC1wYXNzd29yZA==
  stringData:
    url: postgres://admin:made-up-password@db/app
    config.yaml: |
      host: db
      apiKey: made-up-key
  ---
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    annotations:
      avp.kubernetes.io/path: db
      avp.kubernetes.io/remove-missing: "true"
  spec:
    replicas: <replicas | jsonParse 3>
web/Chart.yaml: |
  apiVersion: v2
  name: web
  version: 1.0.0
web/values.yaml: |
  token: <path:web#token>
web/templates/secret.yaml: |
  {{- if .Values.token }}
  apiVersion: v1
  kind: Secret
  metadata:
    name: {{ .Release.Name }}
    labels: {{- include "labels" . | nindent 4 }}
      tier: web
  stringData:
    {{- with .Values.extra }}
    {{- toYaml . | nindent 2 }}
    {{- end }}
    a: <path:web#a | qoute>
    b: {{ "<path:web#b | sha256>" | quote }}
    token: made-up-token
  {{- end }}
overlay/kustomization.yaml: |
  resources: [../base]
  secretGenerator:
    - name: db
      literals: [user=admin, password=made-up-password]
base/kustomization.yaml: |
  resources: [config.yaml]
base/config.yaml: |
  {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "<path:web#a>"}}
settings.env: |
  TOKEN=<path:web#token | >
application.yaml: |
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    name: web
  spec:
    sources:
      - path: web
        helm:
          parameters:
            - name: password
              value: <path:db#password>
      - path: overlay
        kustomize:
          namePrefix: a-
      - path: base
        directory:
          recurse: true
