repository:
  url: https://git.example.com/homelab.git
  appID: <path:github-app#id>
  installationID: <path:github-app#installation-id>
  privateKey: <path:github-app#private-key>

apps:
  # Where the apps are, if not in the repository above.
  repoURL: ""
  namespace: home
  names: [dashboard, backup]

database:
  enabled: true
  password: <path:databases:postgres#password>
