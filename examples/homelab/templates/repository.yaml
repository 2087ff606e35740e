apiVersion: v1
kind: Secret
metadata:
  name: homelab-repository
  namespace: {{ .Release.Namespace }}
  labels:
    argocd.argoproj.io/secret-type: repository
stringData:
  type: git
  url: {{ .Values.repository.url }}
  githubAppID: {{ .Values.repository.appID | quote }}
  githubAppInstallationID: {{ .Values.repository.installationID | quote }}
  githubAppPrivateKey: |
    {{ .Values.repository.privateKey }}
