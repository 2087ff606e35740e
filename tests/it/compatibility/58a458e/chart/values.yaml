# Install this chart in Argo CD's namespace. docs/install.md explains each value.

# The Secrets that the sidecar may get. Each namespace must exist.
#   - namespace: argocd
#   - namespace: databases
#     names: [postgres]
secrets: []

# Who may read what, as in docs/policy.md. Empty lets every Application read all of the above,
# except Argo CD's own credentials.
policy: {}

# Serve avp-auto, which claims apps that hold a placeholder and name no plugin.
discovery: true

# More plugins, as NAME: SPEC of a ConfigManagementPlugin.
extraPlugins: {}

# The environment of the sidecar and the watcher. It is kept in a ConfigMap, so put no credential here.
settings:
  # Keep this at half of the sidecar's memory limit, or less.
  AVP_MAX_RENDER_MEMORY: 1GiB
  # The sidecar has no CPU limit, so it would otherwise run one helm for each core of the node.
  AVP_PARALLELISM: 4

# A Secret, as [NAMESPACE:]NAME, whose keys are settings: the place for a store's credentials.
settingsSecret: ""

repoServer:
  # The account of the pod that holds the sidecar.
  serviceAccount: argocd-repo-server
  # Its app.kubernetes.io/name label.
  name: argocd-repo-server

# Refreshes the Applications whose secrets have changed.
watcher:
  enabled: false
  image: registry.example.com/avp:0.1.0
  imagePullSecrets: []
  # Namespaces that hold Applications, besides Argo CD's own.
  applicationNamespaces: []
  # Empty is Argo CD's namespace and -avp.
  recordsNamespace: ""
  createRecordsNamespace: true
  pollInterval: 5m
  refreshRate: 5
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  serviceAccountAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []

podMonitor:
  enabled: false
  labels: {}
  # Opens the sidecar's metrics port. Only for a repo-server that a NetworkPolicy already selects:
  # as its first, this one would shut every other port.
  networkPolicy: false
