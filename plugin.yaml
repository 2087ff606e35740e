# For apps that name it. Prefer this one: if the sidecar is down, their render fails.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: avp
spec:
  generate:
    command: [avp, generate, .]
---
# For apps that name no plugin. It claims those that hold a placeholder.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: avp-auto
spec:
  discover:
    find:
      command: [avp, discover]
  generate:
    command: [avp, generate, .]
