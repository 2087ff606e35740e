{{- if .Values.watcher.enabled }}
{{- $watcher := .Values.watcher }}
{{- $selector := dict "app.kubernetes.io/name" "avp-watch" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: avp-watch
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "avp.labels" . | nindent 4 }}
spec:
  # Two at once would each ask for every refresh.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $selector ($watcher.podLabels | default dict) | toJson }}
      annotations:
        checksum/settings: {{ include "avp.settings" . | sha256sum | quote }}
    spec:
      serviceAccountName: avp-watch
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $watcher $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: avp
          image: {{ $watcher.image | quote }}
          args:
            - watch
            - --metrics-address=:9464
            - --secret-name=$(SETTINGS_SECRET)
            - {{ printf "--poll-interval=%s" $watcher.pollInterval | quote }}
            - --refresh-rate={{ int $watcher.refreshRate }}
          envFrom:
            - configMapRef: {name: avp-settings}
          ports:
            - {name: avp-metrics, containerPort: 9464}
          startupProbe: {httpGet: {path: /healthz, port: 9464}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /healthz, port: 9464}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 9464}, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson $watcher.resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: avp-config, mountPath: /home/argocd/cmp-server/config, readOnly: true}
            - {name: avp-files, mountPath: /etc/avp, readOnly: true}
            # For a store's own program, such as bws.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: avp-config, configMap: {name: avp-config}}
        - {name: avp-files, secret: {secretName: avp-files, optional: true}}
        - {name: tmp, emptyDir: {}}
{{- end }}
