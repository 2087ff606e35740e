# What the chart made of values.yaml, less the parts that no value decides.
- kind: NetworkPolicy
  metadata: {name: avp-metrics, namespace: argocd}
  spec:
    podSelector:
      matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [repo-name, avp-watch]
    policyTypes: [Ingress]
    ingress:
    - from:
      - namespaceSelector: {}
      ports:
      - {port: 9464}
- kind: ServiceAccount
  metadata:
    name: avp-watch
    namespace: argocd
    annotations: {role: reader}
- kind: ConfigMap
  metadata: {name: avp-config, namespace: argocd}
  data: {policy.yaml: "{\n  \"rules\": [\n    {\n      \"allow\": [\n        \"secret/data/shop/*\"\n      ],\n\
      \      \"projects\": [\n        \"shop\"\n      ],\n      \"settingsSecret\": \"argocd:avp-shop\",\n     \
      \ \"store\": \"vault\"\n    }\n  ],\n  \"version\": 1\n}"}
- kind: ConfigMap
  metadata: {name: avp-settings, namespace: argocd}
  data: {ARGOCD_NAMESPACE: argocd, AVP_MAX_RENDER_MEMORY: 512MiB, AVP_PARALLELISM: '2', AVP_POLICY: /home/argocd/cmp-server/config/policy.yaml,
    AVP_RECORDS_NAMESPACE: records, AVP_TRACK_REFS: 'true', SETTINGS_SECRET: avp-login}
- kind: Role
  metadata: {name: avp-argocd-sidecar-secrets, namespace: argocd}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
- kind: Role
  metadata: {name: avp-argocd-watcher-secrets, namespace: argocd}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
- kind: Role
  metadata: {name: avp-argocd-sidecar-secrets, namespace: databases}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
    resourceNames: [postgres]
- kind: Role
  metadata: {name: avp-argocd-watcher-secrets, namespace: databases}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
    resourceNames: [postgres]
- kind: Role
  metadata: {name: avp-argocd-sidecar-settings, namespace: argocd}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
    resourceNames: [avp-login, avp-shop]
- kind: Role
  metadata: {name: avp-argocd-watcher-settings, namespace: argocd}
  rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get]
    resourceNames: [avp-login, avp-shop]
- kind: Role
  metadata: {name: avp-argocd-sidecar-records, namespace: records}
  rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get, create]
- kind: Role
  metadata: {name: avp-argocd-watcher-records, namespace: records}
  rules:
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [list, watch, delete]
- kind: Role
  metadata: {name: avp-argocd-watcher-applications, namespace: argocd}
  rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch, patch]
- kind: Role
  metadata: {name: avp-argocd-watcher-events, namespace: argocd}
  rules:
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
- kind: Role
  metadata: {name: avp-argocd-watcher-applications, namespace: team}
  rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch, patch]
- kind: Role
  metadata: {name: avp-argocd-watcher-events, namespace: team}
  rules:
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
- kind: RoleBinding
  metadata: {name: avp-argocd-sidecar-secrets, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-sidecar-secrets}
  subjects:
  - {kind: ServiceAccount, name: repo-account, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-secrets, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-secrets}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-sidecar-secrets, namespace: databases}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-sidecar-secrets}
  subjects:
  - {kind: ServiceAccount, name: repo-account, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-secrets, namespace: databases}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-secrets}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-sidecar-settings, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-sidecar-settings}
  subjects:
  - {kind: ServiceAccount, name: repo-account, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-settings, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-settings}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-sidecar-records, namespace: records}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-sidecar-records}
  subjects:
  - {kind: ServiceAccount, name: repo-account, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-records, namespace: records}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-records}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-applications, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-applications}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-events, namespace: argocd}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-events}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-applications, namespace: team}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-applications}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: RoleBinding
  metadata: {name: avp-argocd-watcher-events, namespace: team}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: avp-argocd-watcher-events}
  subjects:
  - {kind: ServiceAccount, name: avp-watch, namespace: argocd}
- kind: Deployment
  metadata: {name: avp-watch, namespace: argocd}
  spec:
    replicas: 1
    strategy: {type: Recreate}
    selector:
      matchLabels: {app.kubernetes.io/name: avp-watch}
    template:
      metadata:
        labels: {identity: 'true'}
      spec:
        serviceAccountName: avp-watch
        imagePullSecrets:
        - {name: pull}
        nodeSelector: {pool: infra}
        tolerations:
        - {operator: Exists}
        containers:
        - image: registry.example.com/own/avp:1
          args: [watch, '--metrics-address=:9464', --secret-name=$(SETTINGS_SECRET), --poll-interval=1m, --refresh-rate=2]
          resources:
            limits: {memory: 99Mi}
            requests: {cpu: 10m, memory: 64Mi}
- kind: PodMonitor
  metadata: {name: avp, namespace: argocd}
  spec:
    selector:
      matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [repo-name, avp-watch]
    podMetricsEndpoints:
    - {port: avp-metrics}
