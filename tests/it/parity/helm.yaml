# The format is `Suite` in native.rs.
files:
  chart/Chart.yaml: "{apiVersion: v2, name: chart, version: 1.2.3}"
  chart/values.yaml: |
    colour: default
    replicas: 1
    nested: {kept: default, changed: default}
  chart/values.schema.json: '{"type": "object", "properties": {"replicas": {"type": "integer"}}}'
  chart/templates/report.yaml: |
    apiVersion: example.com/v1
    kind: Report
    metadata:
      name: {{ .Release.Name }}
      namespace: {{ .Release.Namespace }}
    values: {{ toJson .Values }}
    kubeVersion: {{ .Capabilities.KubeVersion.Version }}
    hasWidget: {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}
    hasGadget: {{ .Capabilities.APIVersions.Has "example.com/v2/Gadget" }}
    isInstall: {{ .Release.IsInstall }}
    file: {{ .Files.Get "files/motd.txt" | quote }}
    yaml11: {switch: yes, mode: 0644}
  chart/templates/list.yaml: |
    apiVersion: v1
    kind: List
    items:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: in-a-list}}
  chart/templates/nothing.yaml: "# Only a comment."
  chart/templates/NOTES.txt: Thank you.
  chart/templates/hook.yaml: |
    apiVersion: batch/v1
    kind: Job
    metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
  chart/templates/tests/pod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata: {name: smoke-test, annotations: {helm.sh/hook: test}}
  chart/crds/widget.yaml: |
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.example.com}
  chart/files/motd.txt: "line one\nline two\n"
  chart/red.yaml: "{colour: red, nested: {changed: red}}"
  chart/env/blue.yaml: "colour: blue"
  chart/with space, and comma.txt: awkward
  chart/values-web.yaml: "colour: by-app-name"
  shared/green.yaml: "colour: green"
  shared/banner.txt: "shared, banner\n"

  umbrella/Chart.yaml: |
    apiVersion: v2
    name: umbrella
    version: 1.0.0
    dependencies:
      - {name: part, version: 1.0.0, repository: "file://../libraries/part", alias: first}
      - {name: part, version: 1.0.0, repository: "file://../libraries/part", alias: second, condition: second.enabled}
      - {name: vendored, version: 1.0.0, tags: [extras]}
  umbrella/values.yaml: |
    global: {site: home}
    first: {size: 1}
    second: {enabled: false, size: 2}
  umbrella/charts/vendored/Chart.yaml: "{apiVersion: v2, name: vendored, version: 1.0.0}"
  umbrella/charts/vendored/templates/map.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: vendored}
  libraries/part/Chart.yaml: "{apiVersion: v2, name: part, version: 1.0.0}"
  libraries/part/templates/map.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Chart.Name }}}
    data: {size: "{{ .Values.size }}", site: {{ .Values.global.site }}}

  old/Chart.yaml: "{apiVersion: v1, name: old, version: 1.0.0}"
  old/requirements.yaml: "dependencies: [{name: part, version: 1.0.0, repository: 'file://../libraries/part'}]"
  old/values.yaml: "global: {site: attic}"

  linked/Chart.yaml: "{apiVersion: v2, name: linked, version: 1.0.0}"
  linked/values.yaml: "global: {site: linked}"
  parked/Chart.yaml: "{apiVersion: v2, name: parked, version: 1.0.0, Dependencies: [{Name: part, Version: '*', Repository: 'file://../libraries/part'}]}"
  parked/charts/_part/Chart.yaml: "{apiVersion: v2, name: part, version: 0.0.1}"
  parked/tests/charts/fixture.tgz: no archive

links:
  chart/elsewhere: ../libraries/part
  libraries/alias: ../chart
  linked/templates: ../libraries/part/templates
  chart/link.yaml: ../shared/green.yaml

cases:
  - about: no options
    path: chart
    shows: ['"name":"web"', '"namespace":"destination"', v1.34, '"hasWidget":true', widgets.example.com, smoke-test, migrate, in-a-list]
  - about: an Application in another namespace
    path: chart
    name: team_shop
    shows: ['"name":"shop"']

  - about: valueFiles, in order
    path: chart
    helm: {valueFiles: [red.yaml, env/blue.yaml]}
    shows: ['"colour":"blue"', '"changed":"red"', '"kept":"default"']
  - about: valueFiles, in the other order
    path: chart
    helm: {valueFiles: [env/blue.yaml, red.yaml]}
    shows: ['"colour":"red"']
  - about: a value file outside the chart
    path: chart
    helm: {valueFiles: [../shared/green.yaml]}
    shows: ['"colour":"green"']
  - about: a value file from the repo's root
    path: chart
    helm: {valueFiles: [/shared/green.yaml]}
    shows: ['"colour":"green"']
  - about: a value file behind a link
    path: chart
    helm: {valueFiles: [link.yaml]}
    shows: ['"colour":"green"']
  - about: a value file named by a variable
    path: chart
    helm: {valueFiles: [values-$ARGOCD_APP_NAME.yaml]}
    shows: [by-app-name]
  - about: a missing value file
    path: chart
    helm: {valueFiles: [missing.yaml]}
    fails: missing.yaml
  - about: a value file outside the repo
    path: chart
    helm: {valueFiles: [../../outside.yaml], ignoreMissingValueFiles: true}
    fails: outside.yaml
  - about: ignoreMissingValueFiles
    path: chart
    helm: {valueFiles: [missing.yaml, red.yaml], ignoreMissingValueFiles: true}
    shows: ['"colour":"red"']

  - about: values, which outrank files
    path: chart
    helm: {valueFiles: [red.yaml], values: "colour: inline\nnested: {kept: null}\ntext: |\n  é $HOME\n"}
    shows: ['"colour":"inline"', '"changed":"red"', é $HOME]
    lacks: [kept]
  - about: parameters, which are typed and outrank values
    path: chart
    helm:
      values: "colour: inline"
      parameters:
        - {name: colour, value: set}
        - {name: replicas, value: "3"}
        - {name: switch, value: "true"}
        - {name: "hosts[1].name", value: second}
        - {name: 'labels.example\.com/team', value: a}
    shows: ['"colour":"set"', '"replicas":3', '"switch":true', '"example.com/team":"a"']
  - about: parameters with commas, lists and other punctuation
    path: chart
    helm:
      parameters:
        - {name: comma, value: "a,b=c"}
        - {name: escaped, value: 'a\,b'}
        - {name: list, value: "{x,y}"}
        - {name: dash, value: "--debug 'quoted'"}
        - {name: empty, value: ""}
    shows: ['"comma":"a,b=c"', '"escaped":"a,b"', '"list":["x","y"]']
  - about: parameters with variables
    path: chart
    helm:
      parameters:
        - {name: app, value: "$ARGOCD_APP_NAME in ${ARGOCD_APP_NAMESPACE}"}
        - {name: price, value: $$5}
    shows: [web in destination, '"price":"$5"']
  - about: stringParameters
    path: chart
    helm:
      parameters:
        - {name: tag, value: "10", forceString: true}
        - {name: pair, value: "a,b", forceString: true}
        - {name: replicas, value: "2"}
    shows: ['"tag":"10"', '"pair":"a,b"', '"replicas":2']
  - about: fileParameters
    path: chart
    helm:
      fileParameters:
        - {name: motd, path: files/motd.txt}
        - {name: nested.banner, path: ../shared/banner.txt}
        - {name: odd, path: "with space, and comma.txt"}
    shows: ['"motd":"line one', "shared, banner", awkward]
  - about: a file parameter outside the repo
    path: chart
    helm: {fileParameters: [{name: motd, path: ../../outside.txt}]}
    fails: outside.txt

  - about: releaseName
    path: chart
    helm: {releaseName: other}
    shows: ['"name":"other"']
  - about: namespace
    path: chart
    helm: {namespace: elsewhere}
    shows: ['"namespace":"elsewhere"']
  - about: kubeVersion
    path: chart
    helm: {kubeVersion: 1.29.7}
    shows: [v1.29.7]
  - about: apiVersions, which replace the cluster's
    path: chart
    helm: {apiVersions: [example.com/v2/Gadget]}
    shows: ['"hasGadget":true', '"hasWidget":false']
  - about: skipCrds
    path: chart
    helm: {skipCrds: true}
    lacks: [CustomResourceDefinition]
  - about: skipTests
    path: chart
    helm: {skipTests: true}
    shows: [migrate]
    lacks: [smoke-test]
  - about: switches that are off
    path: chart
    helm: {skipCrds: false, skipTests: false}
    shows: [CustomResourceDefinition, smoke-test]
  - about: skipSchemaValidation
    path: chart
    helm: {values: "replicas: many", skipSchemaValidation: true}
    shows: ['"replicas":"many"']
  - about: values that break the schema
    path: chart
    helm: {values: "replicas: many"}
    fails: replicas

  - about: HELM_VALUES
    path: chart
    helm: {values: "colour: from-env"}
    env: {HELM_VALUES: "colour: from-env"}
    shows: [from-env]
  - about: HELM_ARGS
    path: chart
    helm: {valueFiles: [red.yaml], parameters: [{name: greeting, value: good day}], skipTests: true}
    env: {HELM_ARGS: "-f red.yaml --set 'greeting=good day' --skip-tests"}
    shows: [good day, '"colour":"red"']
  - about: helm_values and helm_args
    path: chart
    helm: {values: "size: 2", valueFiles: [../shared/green.yaml]}
    env: {helm_values: "size: 2", helm_args: --values=../shared/green.yaml}
    shows: ['"size":2', green]

  - about: an umbrella chart with aliases, a condition and globals
    path: umbrella
    shows: ['"name":"first"', '"site":"home"', vendored]
    lacks: [second]
  - about: an umbrella chart with its condition and tag switched
    path: umbrella
    helm: {parameters: [{name: second.enabled, value: "true"}, {name: tags.extras, value: "false"}]}
    shows: ['"name":"second"', '"size":"2"']
    lacks: [vendored]
  - about: dependencies in requirements.yaml
    path: old
    shows: [attic]
  - about: fields in another letter case, a parked copy of a dependency, and a file that only looks like a package
    path: parked
    shows: ['"name":"part"']
  - about: two dots undo the name before them, be it a link's or nothing's
    path: chart
    helm: {valueFiles: [elsewhere/../red.yaml, absent/../env/blue.yaml]}
    shows: ['"changed":"red"', '"colour":"blue"']
  - about: and count from the app's path as it is spelt
    path: libraries/alias
    helm: {valueFiles: [../../shared/green.yaml]}
    shows: [green]
  - about: templates behind a link
    path: linked
    shows: ['"site":"linked"']
