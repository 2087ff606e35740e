# The format is `Suite` in native.rs.
files:
  lib/map.libsonnet: "function(name, data={}) {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}, data: data}"
  lib/which.libsonnet: "'lib'"
  lib/deep/outer.libsonnet: "import 'inner.libsonnet'"
  lib/deep/inner.libsonnet: "importstr '../note.txt'"
  lib/note.txt: "import '/not/code'\n"
  vendor/which.libsonnet: "'vendor'"
  mixed/a.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
  mixed/b.jsonnet: "local map = import '../lib/map.libsonnet'; [map('b1'), map('b2', {n: '' + 0.1, y: std.manifestYamlDoc({a: [1]})})]"
  mixed/c.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"
  mixed/none.jsonnet: "[]"
  mixed/own.libsonnet: "'own'"
  mixed/skipped.jsonnet: "// +argocd:skip-file-rendering\nerror 'skipped'"
  mixed/sub/d.jsonnet: "(import '../../lib/map.libsonnet')(import 'own.libsonnet') + {spec: {big: 12345678901, half: 0.5}}"
  variables/main.jsonnet: |
    function(name, count=1) (import 'map.libsonnet')(name, {
      count: std.toString(count + 1), text: std.extVar('text'), code: std.extVar('code').a,
    })
  libraries/main.jsonnet: |
    (import 'map.libsonnet')(import /* a comment */ "which\u002elibsonnet", {
      note: import
        # another comment
        @'deep/outer.libsonnet',
      linked: import 'linked/which.libsonnet',
      size: '' + std.length(importbin 'note.txt'),
    })
  failing/main.jsonnet: "error 'not today'"
  scalar/main.jsonnet: "'text'"

links:
  libraries/linked: ../lib

cases:
  - about: objects and lists of them, in their place among the other files
    path: mixed
    directory: {recurse: false}
    shows: [b1, b2, "0.10000000000000001"]
    lacks: [own]
  - about: a subfolder's file, which finds imports in the app's folder
    path: mixed
    directory: {recurse: true}
    shows: [own, "12345678901"]
  - about: variables and arguments, as strings and as code
    path: variables
    directory:
      jsonnet:
        libs: [lib]
        extVars: [{name: text, value: "a=b, $ARGOCD_APP_NAME"}, {name: code, value: "{a: import 'which.libsonnet'}", code: true}]
        tlas: [{name: name, value: $ARGOCD_APP_NAME}, {name: count, value: 1 + 1, code: true}]
    shows: ["a=b, web", '"code":"lib"', '"count":"3"', '"name":"web"']
  - about: an argument that is not given
    path: variables
    directory: {jsonnet: {libs: [lib]}}
    fails: variables/main.jsonnet
  - about: the last library wins, and every spelling of an import is followed
    path: libraries
    directory: {jsonnet: {libs: [lib, /vendor]}}
    shows: ['"name":"vendor"', /not/code, '"linked":"lib"', '"size":"19"']
  - about: the libraries in the other order
    path: libraries
    directory: {jsonnet: {libs: [vendor, lib]}}
    shows: ['"name":"lib"']
  - about: an error in the code
    path: failing
    fails: not today
  - about: a result that is no object
    path: scalar
    fails: main.jsonnet
