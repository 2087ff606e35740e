{{- define "avp.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
app.kubernetes.io/part-of: avp
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "avp.recordsNamespace" -}}
{{- $namespace := .Values.watcher.recordsNamespace | default (printf "%s-avp" .Release.Namespace) }}
{{- if eq $namespace .Release.Namespace }}
{{- fail "watcher.recordsNamespace cannot be Argo CD's namespace: the sidecar could then create Argo CD's ConfigMaps" }}
{{- end }}
{{- $namespace }}
{{- end }}

{{- /* The environment of the sidecar and the watcher. */}}
{{- define "avp.settings" -}}
{{- $settings := dict
  "ARGOCD_NAMESPACE" .Release.Namespace
  "AVP_POLICY" "/home/argocd/cmp-server/config/policy.yaml"
  "SETTINGS_SECRET" (.Values.settingsSecret | default "") }}
{{- if .Values.watcher.enabled }}
{{- $_ := set $settings "AVP_TRACK_REFS" "true" }}
{{- $_ := set $settings "AVP_RECORDS_NAMESPACE" (include "avp.recordsNamespace" .) }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- if hasKey $settings $name }}
{{- fail (printf "settings.%s is set by the chart, from its other values: remove it" $name) }}
{{- end }}
{{- /* toString would write 2000000 as 2e+06. */}}
{{- $_ := set $settings $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{- define "avp.plugins" -}}
{{ .Files.Get "files/avp.yaml" }}
{{- if .Values.discovery }}---
{{ .Files.Get "files/avp-auto.yaml" }}
{{- end }}
{{- range $name, $spec := .Values.extraPlugins }}
{{- if or (eq $name "avp") (and (eq $name "avp-auto") $.Values.discovery) }}
{{- fail (printf "extraPlugins.%s has the name of a built-in plugin: rename it" $name) }}
{{- end }}---
{{ dict "apiVersion" "argoproj.io/v1alpha1" "kind" "ConfigManagementPlugin" "metadata" (dict "name" $name) "spec" $spec | toPrettyJson }}
{{ end }}
{{- end }}

{{- /*
A Role of one rule, bound to the sidecar's or the watcher's account.
Takes root, who, what, namespace, resource and verbs, and optionally group and names.
The name holds Argo CD's namespace, so that two installations can read from the same one.
*/}}
{{- define "avp.grant" }}
{{- $name := printf "avp-%s-%s-%s" .root.Release.Namespace .who .what }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "avp.labels" .root | nindent 4 }}
rules:
  - apiGroups: [{{ .group | default "" | quote }}]
    resources: [{{ .resource | quote }}]
    verbs: {{ toJson .verbs }}
    {{- with .names }}
    resourceNames: {{ toJson . }}
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "avp.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ eq .who "watcher" | ternary "avp-watch" .root.Values.repoServer.serviceAccount | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
