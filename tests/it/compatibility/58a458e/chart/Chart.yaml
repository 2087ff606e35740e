apiVersion: v2
name: avp
description: Plugins, policy, Roles and watcher for the avp sidecar of Argo CD's repo-server
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [argocd, gitops, secrets]
