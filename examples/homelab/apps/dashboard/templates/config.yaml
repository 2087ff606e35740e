apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
stringData:
  config.yaml: |
    title: {{ .Values.title }}
    router:
      token: {{ .Values.apiToken }}
      ca: |
        {{ .Values.trustedCA }}
