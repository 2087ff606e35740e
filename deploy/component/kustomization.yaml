# Adds the avp sidecar to Argo CD's plain manifests. Install charts/avp first: it holds every setting.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target: {kind: Deployment, name: argocd-repo-server}
  - path: health.yaml
    target: {kind: ConfigMap, name: argocd-cm}
  # The sidecar's metrics are as open as the repo-server's own.
  - target: {kind: NetworkPolicy, name: argocd-repo-server-network-policy}
    patch: |
      - op: add
        path: /spec/ingress/-
        value: {from: [{namespaceSelector: {}}], ports: [{port: 9464}]}
