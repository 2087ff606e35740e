# Each plugin runs under the stock server and under `avp serve`, for each folder of this repo.
# `shows` are parts of the stock server's answers, which prove that the plugin did what it is there for.
files:
  chart/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
  chart/values.yaml: "password: <path:db#password>"
  chart/templates/secret.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ .Release.Name }}}
    stringData: {password: {{ .Values.password }}}
  plain/map.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: plain}
    data: {switch: yes, mode: 0644}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: unfilled}
    data: {password: <path:db#password>}
  plain/deep/er/marker.txt: ""
  plain/run.sh: "#!/bin/sh\ncat map.yaml\n"
  other/marker.txt: ""
  other/.hidden: ""
  other/map.yaml: "data: [never closed"

plugins:
  - shows: [unfilled, "<path:db#password>", "chart generate: error", "other generate: error"]
    spec:
      generate: {command: [cat], args: [map.yaml]}

  - shows: [made-by-init, "other generate: error"]
    spec:
      init: {command: [sh, -c], args: ["test ! -e marker.txt && echo made-by-init > name && echo noise"]}
      generate:
        command: [sh, -c]
        args: ['echo warning >&2; printf "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}" "$(cat name)"']

  - shows: ["web default tenant operator 1.34.3 plain"]
    spec:
      generate:
        command:
          - sh
          - -c
          - |
            echo "apiVersion: v1"
            echo "kind: ConfigMap"
            echo "metadata: {name: env}"
            echo "data: {env: $ARGOCD_APP_NAME $ARGOCD_APP_NAMESPACE $ARGOCD_ENV_FROM $SET_BY $KUBE_VERSION ${PWD##*/}}"

  - shows: ["chart match: true", "plain match: false"]
    spec:
      discover: {fileName: ./Chart.y*ml}
      generate: {command: [helm, template, .]}

  - shows: ["other match: true", "plain match: false"]
    spec:
      discover: {fileName: "*.txt", find: {glob: "**/*.yaml"}}
      generate: &nothing-much {command: [echo, '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}']}

  - shows: ["chart match: true", "plain match: false"]
    spec:
      discover: {fileName: templates}
      generate: *nothing-much

  - shows: ["other match: true", "plain match: true", "chart match: false"]
    spec:
      discover: {find: {glob: "**/marker.txt", command: [echo, found]}}
      generate: *nothing-much

  - shows: ["plain match: true", "chart match: false"]
    spec:
      discover: {find: {command: [find, .], args: [-name, run.sh]}}
      generate: *nothing-much

  - shows: ["plain match: false", "other match: error"]
    spec:
      discover: {find: {command: [sh, -c, "echo; test ! -e marker.txt"]}}
      generate: *nothing-much

  - shows: [from-web, Static title, "other parameters: error"]
    spec:
      generate: *nothing-much
      parameters:
        static:
          - {name: text, title: Static title, tooltip: A tip, required: true, itemType: string, string: default}
          - {name: list, collectionType: array, array: [a, b, null]}
          - {name: table, collectionType: map, map: {Key: value}}
          - {name: blank, collectionType: map, map: {key: null}}
        dynamic:
          command: [sh, -c]
          args:
            - |
              test ! -e marker.txt && echo '[{"name": "from-'"$ARGOCD_APP_NAME"'", "collectionType": "map", "map": {"a": "b"}}]'

  - shows: ["provide_git_creds: true"]
    spec:
      version: v1.0
      provideGitCreds: true
      allowConcurrency: true
      lockRepo: false
      generate: *nothing-much

  - shows: ["plain generate: error"]
    spec:
      generate: {command: [sh, -c, ./run.sh]}

  - shows: [unfilled]
    spec:
      preserveFileMode: true
      generate: {command: [./run.sh]}
