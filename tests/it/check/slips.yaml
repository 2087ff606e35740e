# Model-labelled. The files of a repo, and all that is found in them.
- about: a comment after an action
  files:
    a.yaml: |
      apiVersion: v1
      kind: Secret
      {{- if .Values.x }}  # größer
      type: Opaque
      {{- end }} # only for x
      data:
        a: <path:db#a>
        b: <path:db #b>
  found: [a.yaml:7:6 missing-base64, a.yaml:8:6 broken-by-yaml]
- about: a whole value with no key, in a document that is no YAML, and in an action
  files:
    a.yaml: "- a\nb: <path:db>\nc: /<path:name>\n"
    b.yaml: 'a: {{ "<path:db>" | b64enc }}'
  found: [a.yaml:2:4 malformed-placeholder, b.yaml:1:8 malformed-placeholder]
- about: a misspelt opening
  files:
    a.yaml: "a: <Path:db#a>\nb: x<pth:db#a | trim>\nc: < path:db#a>\n"
  found: [a.yaml:1:4 malformed-placeholder, a.yaml:2:5 malformed-placeholder, a.yaml:3:4 malformed-placeholder]
- about: a slash for the hash, among text
  files: {a.yaml: "a: pg://u:<path:db/password>@host"}
  found: [a.yaml:1:11 malformed-placeholder]
- about: a modifier with no bar
  files: {a.yaml: "a: <path:db#a base64encode>"}
  found: [a.yaml:1:4 bad-modifier]
- about: an annotation with a dot for its slash, and one among the labels
  files:
    a.yaml: |
      metadata:
        annotations: {avp.kubernetes.io.path: db}
        labels: {avp.kubernetes.io/path: db}
  found: [a.yaml:2:17 bad-annotation, a.yaml:3:12 bad-annotation]
- about: files that a kustomization names or a chart holds
  files:
    k/kustomization.yaml: "secretGenerator: [{name: a, files: [key=./sql/init.sql]}] # other.sql"
    k/sql/init.sql: "<path:db#a | upper>"
    k/other.sql: "<path:db#a | upper>"
    web/Chart.yaml: "name: web"
    web/files/run.sh: "<path:db#a | upper>"
  found: [k/sql/init.sql:1:1 bad-modifier, web/files/run.sh:1:1 bad-modifier]
- about: credentials in a script, a connection string and a query, and one that starts like a tag
  files:
    a.yaml: |
      apiVersion: v1
      kind: Secret
      stringData:
        a: export DB_PASSWORD=made-up
        b: Server=db;Password=made-up;Port=1
        c: https://db/?user=a&password=made-up
        password: "!Made4Up"
  found: [a.yaml:4:3 literal-credential, a.yaml:5:3 literal-credential, a.yaml:6:3 literal-credential, a.yaml:7:3 literal-credential]
- about: values files of another source count if that is this repo, and another repo's path does not
  files:
    .git/config: "[remote \"origin\"]\n\turl = git@git.example.com:fork/Apps.git\n"
    prod.yaml: "a: <path:db#a>"
    app.yaml: |
      apiVersion: argoproj.io/v1alpha1
      kind: Application
      spec:
        sources:
          - {chart: web, helm: {valueFiles: [$here/prod.yaml]}}
          - {chart: web, helm: {valueFiles: [$there/prod.yaml]}}
          - {ref: here, repoURL: "https://git.example.com/team/apps"}
          - {ref: there, repoURL: "https://git.example.com/team/other", path: ., directory: {recurse: true}}
  found: [app.yaml:5:20 plugin-bypassed]
