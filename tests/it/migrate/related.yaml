# The format is `Case` in cases.rs, and the folders are in folders.yaml.
- about: a child's own render fills its options, and its native parent need not move
  files: &parent
    root.yaml: |
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      metadata: {name: root}
      spec: {source: {path: argocd, directory: {recurse: true}}}
  diff: |2
     apiVersion: argoproj.io/v1alpha1
     kind: Application
     metadata:
       name: web
    +  annotations:
    +    avp.kubernetes.io/ignore: "true"
     spec:
       source:
         path: chart
    -    helm:
    -      values: "password: <path:db#password>"
    +    plugin:
    +      name: avp
    +      parameters:
    +        - name: values
    +          string: "password: <path:db#password>"

- about: a child on the plugin is ignored even if the path leaves its parent out
  files: *parent
  args: [argocd/web.yaml]
  diff: |2
     apiVersion: argoproj.io/v1alpha1
     kind: Application
     metadata:
       annotations:
         team: web # ours
    +    avp.kubernetes.io/ignore: "true"
       name: web
     spec:
       source: {path: chart, plugin: {name: avp, parameters: [{name: values, string: "password: <path:db#password>"}]}}

- about: a set's template takes every app along, and one of them is empty
  diff: |2
     apiVersion: argoproj.io/v1alpha1
     kind: ApplicationSet
     metadata: {name: sites}
     spec:
       goTemplate: true
       generators:
         - list: {elements: [{name: a, file: prod, state: enabled}, {name: b, file: values, state: disabled}]}
       template:
         metadata: {name: "{{ .name }}"}
         spec:
           source:
             path: chart
    -        helm:
    -          valueFiles: ["{{ .file }}.yaml"]
    -          valuesObject:
    -            '{{ index . "state" }}': true
    +        plugin:
    +          name: avp
    +          parameters:
    +            - name: allowEmpty
    +              string: "true"
    +            - name: valueFiles
    +              array: ["{{ .file }}.yaml"]
    +            - name: values
    +              string: |
    +                '{{ index . "state" }}': true

- about: a set of several kinds of folder, with the paths of all
  args: [--paths]
  diff: |2
     apiVersion: argoproj.io/v1alpha1
     kind: ApplicationSet
     metadata: {name: folders}
     spec:
       generators:
         - git: {repoURL: "https://git.example.com/platform.git", directories: [{path: overlay}, {path: chart}]}
       template:
         metadata:
           name: "{{path}}"
    +      annotations:
    +        argocd.argoproj.io/manifest-generate-paths: ".;/base"
         spec:
           source:
             path: "{{path}}"
    +        plugin:
    +          name: avp

- about: paths are added to an annotation that lacks them, a sops file among them
  args: [--paths]
  files:
    chart/sops.yaml: "password: <path:../secrets/db.yaml#password>"
    secrets/db.yaml: ""
  diff: |2
     apiVersion: argoproj.io/v1alpha1
     kind: Application
     metadata:
       name: web
       annotations:
    -    argocd.argoproj.io/manifest-generate-paths: /chart;/docs # kept
    +    argocd.argoproj.io/manifest-generate-paths: /chart;/docs;/secrets/db.yaml;/values/common.yaml # kept
     spec:
       source: {path: chart, plugin: {name: avp, parameters: [{name: valueFiles, array: [/values/common.yaml, sops.yaml]}]}}

- about: a native app gets no paths
  args: [--paths]
  says: [nothing that avp can rewrite]
  diff: |2
       source: {path: chart, helm: {releaseName: a}}
