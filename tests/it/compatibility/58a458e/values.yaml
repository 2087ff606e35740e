# Every value that the chart had, each away from its default.
secrets: [{namespace: argocd}, {namespace: databases, names: [postgres]}]
policy:
  version: 1
  rules: [{projects: [shop], store: vault, settingsSecret: "argocd:avp-shop", allow: ["secret/data/shop/*"]}]
discovery: false
extraPlugins:
  piped: {generate: {command: [argocd-vault-plugin, generate, ./]}}
settings: {AVP_MAX_RENDER_MEMORY: 512MiB, AVP_PARALLELISM: 2}
settingsSecret: avp-login
repoServer: {serviceAccount: repo-account, name: repo-name}
watcher:
  enabled: true
  image: registry.example.com/own/avp:1
  imagePullSecrets: [{name: pull}]
  applicationNamespaces: [team]
  recordsNamespace: records
  createRecordsNamespace: false
  pollInterval: 1m
  refreshRate: 2
  resources: {limits: {memory: 99Mi}}
  serviceAccountAnnotations: {role: reader}
  podLabels: {identity: "true"}
  nodeSelector: {pool: infra}
  tolerations: [{operator: Exists}]
podMonitor: {enabled: true, labels: {release: metrics}, networkPolicy: true}
