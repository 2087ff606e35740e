# The format is `Suite` in native.rs. `recurse` is on by default in avp only, so every case sets it.
files:
  app/top.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: top}"
  app/short.yml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: short}"
  app/data.json: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}'
  app/.hidden.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hidden}"
  app/UPPER.YAML: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: upper}"
  app/notes.txt: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}"
  app/empty.yaml: ""
  app/values.yaml: "colour: blue"
  app/values-blank.yaml: 'kind: ""'
  app/values-nested.yaml: "kind:\n  enabled: true"
  app/skipped.yaml: "# +argocd:skip-file-rendering\nkind: {{ .Kind }}"
  app/several.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: first}
    ---
    ---
    apiVersion: v1
    kind: List
    items:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}
  app/env/dev.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dev}"
  app/env/prod.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: prod}"
  app/env/eu/prod.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: eu-prod}"
  app/env-other.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}"
  shared/common.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: common}"
  shared/folder/unreached.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: unreached}"
  broken/good.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: good}"
  broken/bad.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: bad"
  tool/good.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: good}"
  tool/main.jsonnet: "{"

links:
  app/link.yaml: ../shared/common.yaml
  app/folder: ../shared/folder

cases:
  - about: the top folder only
    path: app
    directory: {recurse: false}
    shows: [top, short, json, hidden, first, listed, common]
    lacks: [dev, upper, text]
  - about: every depth
    path: app
    directory: {recurse: true}
    shows: [top, dev, eu-prod]
    lacks: [unreached]
  - about: include, where a star crosses folders
    path: app
    directory: {recurse: true, include: "*prod.yaml"}
    shows: ['"prod"', eu-prod]
    lacks: [top, dev]
  - about: include with alternatives
    path: app
    directory: {recurse: true, include: "{*.json,env/dev.yaml}"}
    shows: [json, dev]
    lacks: [top, prod]
  - about: include with a class and a single character
    path: app
    directory: {recurse: true, include: "[st]?[po]*"}
    shows: [top, short]
    lacks: [first]
  - about: include of a bare name, which is matched against the whole path
    path: app
    directory: {recurse: true, include: "{top.yaml,prod.yaml}"}
    shows: [top]
    lacks: [prod]
  - about: exclude of a folder
    path: app
    directory: {recurse: true, exclude: "env/*"}
    shows: [top, other]
    lacks: [dev, prod]
  - about: exclude with two stars, which need their slashes
    path: app
    directory: {recurse: true, exclude: "**/*.yaml"}
    shows: [top]
    lacks: [dev, prod]
  - about: exclude outranks include
    path: app
    directory: {recurse: true, include: "env/**", exclude: "*/eu/*"}
    shows: [dev, '"prod"']
    lacks: [eu-prod, top]
  - about: a broken manifest
    path: broken
    directory: {recurse: true}
    fails: bad.yaml
  - about: a broken manifest that is excluded
    path: broken
    directory: {recurse: true, exclude: bad.yaml}
    shows: [good]
  - about: jsonnet that is excluded
    path: tool
    directory: {recurse: true, exclude: "*.jsonnet"}
    shows: [good]
