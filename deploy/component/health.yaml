apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  # Shows whether the agent has filled a template. Every other Secret is healthy.
  resource.customizations.health.Secret: |
    if obj.type ~= "avp.kubernetes.io/template" then return {status = "Healthy"} end
    local function note(name) return (obj.metadata.annotations or {})["avp.kubernetes.io/template-" .. name] end
    local status = ({Ready = "Healthy", Failed = "Degraded", Released = "Suspended"})[note("state") or ""]
    if status and note("observed") == note("digest") then return {status = status, message = note("message")} end
    return {status = "Progressing", message = "Waiting for avp agent to fill the Secret"}
