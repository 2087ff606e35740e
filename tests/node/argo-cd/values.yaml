configs:
  cm: {}
repoServer:
  serviceAccount: {name: argocd-repo-server}
  automountServiceAccountToken: true
  initContainers: []
  volumes: []
