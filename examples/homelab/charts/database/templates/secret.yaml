apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-database
  namespace: {{ .Release.Namespace }}
data:
  password: {{ .Values.password | b64enc }}
  url: {{ printf "postgres://%s@%s/homelab?password=%s" .Values.user .Values.host (urlquery .Values.password) | b64enc }}
