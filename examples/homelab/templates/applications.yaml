{{- range .Values.apps.names }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace }}
spec:
  project: default
  source:
    repoURL: {{ $.Values.apps.repoURL | default $.Values.repository.url }}
    targetRevision: HEAD
    path: apps/{{ . }}
    plugin:
      name: avp
  destination:
    server: https://kubernetes.default.svc
    namespace: {{ $.Values.apps.namespace }}
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions: [CreateNamespace=true]
{{- end }}
