version: 1
mode: enforce
rules:
  - projects: ["team-*"]
    allow: ["{project}:*", "argocd:shared#*.crt"]
    deny: ["*:root-*"]
  - repos: ["https://git.example.com/platform/*"]
    apps: [ingress]
    namespaces: ["edge-*"]
    allow: ["*"]
  - projects: [shop]
    store: vault
    settingsSecret: argocd:avp-shop
    allow: ["secret/data/shop/*"]
