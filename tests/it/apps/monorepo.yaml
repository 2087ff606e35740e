# The repo that the cases of `avp apps` and `avp diff` start from: a root app, whose chart makes the others.
root.yaml: |
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: root, namespace: argocd}
  spec:
    project: default
    source: {repoURL: "https://git.example.com/team/gitops", path: argocd}
argocd/Chart.yaml: "{apiVersion: v2, name: apps, version: 1.0.0}"
argocd/values.yaml: |
  repo: https://git.example.com/team/gitops
  envs: [dev, prod]
argocd/templates/web.yaml: |
  {{- range .Values.envs }}
  ---
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: web-{{ . }}, namespace: argocd}
  spec:
    project: shop
    destination: {namespace: {{ . }}}
    source:
      repoURL: {{ $.Values.repo }}
      path: web
      plugin:
        name: avp
        parameters: [{name: valueFiles, array: [../envs/{{ . }}.yaml]}]
  {{- end }}
argocd/templates/tools.yaml: |
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: tools, namespace: argocd}
  spec:
    generators:
      - git: {repoURL: {{ .Values.repo }}, revision: HEAD, directories: [path: tools/*]}
    template:
      metadata: {name: "{{ `{{path.basename}}` }}"}
      spec:
        project: tools
        source: {repoURL: {{ .Values.repo }}, path: "{{ `{{path}}` }}"}
mail.yaml: |
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: mail, namespace: argocd}
  spec:
    project: shop
    sources:
      - {repoURL: "https://git.example.com/team/gitops", ref: values}
      - repoURL: https://git.example.com/team/gitops
        path: mail
        helm: {valueFiles: [$values/envs/mail.yaml], values: "password: first-literal"}
      - {repoURL: "https://git.example.com/team/gitops", path: mail-extras}
envs/dev.yaml: |
  replicas: 1
envs/prod.yaml: |
  replicas: 3
  password: <path:prod/db#password#1>
envs/mail.yaml: |
  host: mail.example.com
web/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
web/values.yaml: |
  password: <path:dev/db#password>
web/templates/web.yaml: |
  apiVersion: v1
  kind: Secret
  metadata: {name: web}
  data:
    password: {{ .Values.password | b64enc }}
  ---
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: {{ .Values.replicas }}
mail/Chart.yaml: "{apiVersion: v2, name: mail, version: 1.0.0}"
mail/templates/mail.yaml: |
  apiVersion: v1
  kind: Secret
  metadata: {name: mail, annotations: {host: {{ .Values.host }}}}
  stringData: {password: {{ .Values.password }}}
mail-extras/a.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: extras}}"
tools/backup/secret.yaml: |
  apiVersion: v1
  kind: Secret
  metadata: {name: backup}
  stringData:
    key: <path:backup#key>
tools/dns/kustomization.yaml: |
  resources: [config.yaml]
tools/dns/config.yaml: |
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: dns}
  data:
    zone: example.com
