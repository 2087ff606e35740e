# The format is `Suite` in native.rs.
buildOptions: --load-restrictor LoadRestrictionsNone --enable-helm
settings: {AVP_KUSTOMIZE_LOAD_RESTRICTOR: repo, AVP_KUSTOMIZE_HELM: "true"}

files:
  shared/map.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {a: b}}"
  shared/patch.yaml: "- {op: add, path: /data/patched, value: 'yes'}"
  shared/merge.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {merged: 'yes'}}"
  shared/settings.ini: "colour = blue\n"
  shared/login.env: "USER=web\n"
  shared/transformer.yaml: |
    {apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: ../../shared/patch.yaml, target: {kind: ConfigMap}}
  shared/values.yaml: "colour: red"
  charts/web/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
  charts/web/values.yaml: "colour: blue"
  charts/web/templates/a.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Values.colour }}-{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "own/v1" }}}
  apps/files/kustomization.yaml: |
    resources: [../../shared/map.yaml]
    patches: [{path: ../../shared/patch.yaml, target: {name: shared}}]
    patchesStrategicMerge: [../../shared/merge.yaml]
    configMapGenerator:
      - {name: settings, files: [../../shared/settings.ini, renamed=../../shared/settings.ini], envs: [../../shared/login.env]}
  apps/nested/kustomization.yaml: "{resources: [../files], namePrefix: n-}"
  apps/linked/kustomization.yaml: "resources: [map.yaml]"
  apps/plugin/kustomization.yaml: "{resources: [../../shared/map.yaml], transformers: [../../shared/transformer.yaml]}"
  apps/missing/kustomization.yaml: "resources: [../../shared/gone.yaml]"
  apps/chart/kustomization.yaml: |
    helmGlobals: {chartHome: ../../charts}
    helmCharts: [{name: web, releaseName: web, valuesFile: ../../shared/values.yaml}]

links:
  apps/linked/map.yaml: ../../shared/map.yaml

cases:
  - about: a resource, patches and a generator's files, in a base
    path: apps/nested
    shows: [n-shared, patched, merged, '"settings.ini"', renamed, USER]
  - about: a link to a file elsewhere, and a patch from the Application
    path: apps/linked
    kustomize: {patches: [{path: ../../shared/merge.yaml}]}
    shows: [merged]
  - about: a plugin's configuration, which names a file elsewhere in its turn
    path: apps/plugin
    shows: [patched]
  - about: a missing file
    path: apps/missing
    fails: shared/gone.yaml
  - about: a chart and its values, with the Application's own versions
    path: apps/chart
    kustomize: {kubeVersion: 1.27.0, apiVersions: [own/v1]}
    shows: [red-27-true]
