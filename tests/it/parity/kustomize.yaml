# The format is `Suite` in native.rs.
files:
  base/kustomization.yaml: |
    resources: [deployment.yaml]
    configMapGenerator:
      - {name: settings, files: [settings.ini], literals: [MODE=0644, SWITCH=yes]}
  base/settings.ini: "[main]\ncolour = blue\n"
  base/deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers:
            - {name: web, image: "web:1", envFrom: [{configMapRef: {name: settings}}]}
  base/unused.yaml: "not: [valid"
  components/monitoring/kustomization.yaml: |
    apiVersion: kustomize.config.k8s.io/v1alpha1
    kind: Component
    commonAnnotations: {scrape: "true"}
  overlays/production/kustomization.yaml: |
    namespace: production
    namePrefix: prod-
    resources: [../../base]
    components: [../../components/monitoring]
    images: [{name: web, newTag: "2"}]
    patches: [{path: replicas.yaml}]
    secretGenerator: [{name: login, envs: [login.env]}]
  overlays/production/replicas.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3}
  overlays/production/login.env: "USER=web\n"
  overlays/nested/kustomization.yml: "{nameSuffix: -eu, resources: [../production]}"
  overlays/capital/Kustomization: "bases: [../../base]"
  overlays/linked/kustomization.yaml: "resources: [base]"
  overlays/missing/kustomization.yaml: "resources: [gone.yaml]"
  overlays/reaching/kustomization.yaml: "resources: [../../base/deployment.yaml]"
  overlays/helm/kustomization.yaml: "helmCharts: [{name: web, releaseName: web}]"

links:
  overlays/linked/base: ../../base

cases:
  - about: a base with a generator
    path: base
    shows: [settings-, colour = blue]
  - about: an overlay with a base and a component elsewhere in the repo
    path: overlays/production
    shows: [prod-web, "web:2", '"replicas":3', scrape, prod-login-]
  - about: an overlay of an overlay, in kustomization.yml
    path: overlays/nested
    shows: [prod-web-eu]
  - about: the old spellings
    path: overlays/capital
    shows: [Deployment]
  - about: a base behind a link
    path: overlays/linked
    shows: [Deployment]
  - about: a missing resource
    path: overlays/missing
    fails: gone.yaml
  - about: a file outside the kustomization's own folder
    path: overlays/reaching
    fails: deployment.yaml
  - about: Helm charts, which the operator has not switched on
    path: overlays/helm
    fails: AVP_KUSTOMIZE_HELM
