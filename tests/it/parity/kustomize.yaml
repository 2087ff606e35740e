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
  overlays/labelled/kustomization.yaml: "{resources: [../../base], commonLabels: {team: a}, commonAnnotations: {owner: a}}"
  overlays/labelled/more.yaml: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}"
  both/kustomization.yaml: "resources: [../base]"
  both/Chart.yaml: "{apiVersion: v2, name: both, version: 1.0.0}"
  both/templates/a.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: from-{{ .Release.Name }}}"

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
  - about: a prefix, a suffix and a namespace, over the overlay's own
    path: overlays/production
    kustomize: {namePrefix: a-, nameSuffix: -z, namespace: elsewhere}
    shows: [a-web-z, elsewhere]
    lacks: [prod-]
  - about: images, merged with the overlay's own, with a build variable
    path: overlays/production
    kustomize: {images: ["web=example.com:5000/web:$ARGOCD_APP_NAME", "other@sha256:0123"]}
    shows: ["example.com:5000/web:web"]
  - about: replicas
    path: overlays/production
    kustomize: {replicas: [{name: web, count: 7}]}
    shows: ['"replicas":7']
  - about: replicas for no workload
    path: base
    kustomize: {replicas: [{name: absent, count: 7}]}
    fails: absent
  - about: labels, which reach selectors, and annotations, which keep their variables
    path: base
    kustomize: {commonLabels: {app: $ARGOCD_APP_NAME}, commonAnnotations: {link: "https://a/$ARGOCD_APP_NAME, b"}}
    shows: ['"matchLabels":{"app":"web"}', "https://a/$ARGOCD_APP_NAME, b"]
  - about: labels outside selectors, and annotations with their variables replaced
    path: base
    kustomize:
      {commonLabels: {a: b}, labelWithoutSelector: true, commonAnnotations: {c: "${ARGOCD_APP_NAME}"}, commonAnnotationsEnvsubst: true}
    shows: ['"a":"b"', '"c":"web"']
    lacks: [matchLabels, '"labels":{"a":"b"}},"spec":{"containers"']
  - about: labels outside selectors, but on pod templates
    path: base
    kustomize: {commonLabels: {a: b}, labelWithoutSelector: true, labelIncludeTemplates: true}
    shows: ['"labels":{"a":"b"}},"spec":{"containers"']
    lacks: [matchLabels]
  - about: a label that the kustomization has
    path: overlays/labelled
    kustomize: {commonLabels: {team: b}}
    fails: team
  - about: a label and an annotation that are forced
    path: overlays/labelled
    kustomize: {commonLabels: {team: b}, forceCommonLabels: true, commonAnnotations: {owner: b}, forceCommonAnnotations: true}
    shows: ['"team":"b"', '"owner":"b"']
  - about: patches, after the overlay's own
    path: overlays/production
    kustomize:
      patches:
        - target: {kind: Deployment, name: web}
          patch: "- {op: test, path: /spec/replicas, value: 3}\n- {op: replace, path: /spec/replicas, value: 4}"
        - target: {kind: Deployment}
          patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: renamed}}"
          options: {allowNameChange: true}
    shows: ['"replicas":4', prod-renamed]
  - about: a patch in a file, with an edit too
    path: overlays/labelled
    kustomize: {patches: [{path: more.yaml}], namePrefix: x-}
    shows: [paused, x-web]
  - about: a component, and one that the overlay has already
    path: overlays/production
    kustomize: {components: [../../components/monitoring]}
    shows: [scrape]
  - about: components by a glob
    path: base
    kustomize: {components: ["../components/m*"]}
    shows: [scrape]
  - about: a missing component
    path: base
    kustomize: {components: [../components/gone]}
    fails: gone
  - about: a missing component that is passed over
    path: base
    kustomize: {components: [../components/gone, ../components/monitoring], ignoreMissingComponents: true}
    shows: [scrape]
  - about: a folder with a chart too
    path: both
    shows: [Deployment]
    lacks: [from-]
  - about: the same folder, as a chart
    path: both
    helm: {releaseName: chart}
    parameters: [{name: sourceType, string: Helm}]
    shows: [from-chart]
    lacks: [Deployment]
