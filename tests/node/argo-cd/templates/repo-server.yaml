apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Values.repoServer.serviceAccount.name }}}
---
apiVersion: v1
kind: Service
metadata: {name: argocd-repo-server}
spec:
  selector: {app.kubernetes.io/name: argocd-repo-server}
  ports: [{port: 8081}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: argocd-repo-server}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: argocd-repo-server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: argocd-repo-server}
    spec:
      serviceAccountName: {{ .Values.repoServer.serviceAccount.name }}
      automountServiceAccountToken: {{ .Values.repoServer.automountServiceAccountToken }}
      initContainers: {{ toJson .Values.repoServer.initContainers }}
      containers:
        - name: argocd-repo-server
          image: registry.example.com/argocd:test
          # Redis runs beside the node, at the pods' gateway.
          command: [tini, --, argocd, --disable-tls, "--redis=10.88.0.1:6379"]
          env:
            - {name: ARGOCD_BINARY_NAME, value: argocd-repo-server}
            - {name: ARGOCD_GPG_ENABLED, value: "false"}
          readinessProbe: {httpGet: {path: /healthz, port: 8084}, periodSeconds: 1}
          volumeMounts:
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: plugins, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.repoServer.volumes }}
        - {{ toJson . }}
        {{- end }}
