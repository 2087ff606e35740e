# Cases for scenario.rs, on monorepo.yaml.
- about: a chart of apps, a set inside it, and an app with several sources
  args: apps --strict
  stdout: &table |
    NAME      PROJECT  SOURCE        RENDERED BY                    DEFINED IN
    backup    tools    tools/backup  avp (directory), by discovery  argocd/templates/tools.yaml:2 (ApplicationSet/tools)
    dns       tools    tools/dns     Argo CD (kustomize)            argocd/templates/tools.yaml:2 (ApplicationSet/tools)
    mail      shop     mail          Argo CD (helm)                 mail.yaml:1
    mail      shop     mail-extras   Argo CD (directory)            mail.yaml:1
    root      default  argocd        Argo CD (helm)                 root.yaml:1
    web-dev   shop     web           avp (helm)                     argocd/templates/web.yaml:4 (Application/root)
    web-prod  shop     web           avp (helm)                     argocd/templates/web.yaml:4 (Application/root)
- about: a byte order mark, CRLF and empty documents change nothing
  edit: {mail.yaml: ["\n", "\r\n"], root.yaml: [apiVersion, "\uFEFFapiVersion"], empty.yaml: "---\n# kind: Application\n---\n"}
  args: apps --strict
  stdout: *table
- about: JSON has the files that each source reads, and no login
  edit: {mail.yaml: ["https://", "https://me:hunter2@"]}
  args: apps mail.yaml --format json
  shows: ['"version": 1', '"name": "mail"', '"rendering": "native"', '"envs/mail.yaml"', "https://***@git.example.com"]
  lacks: [web-dev, hunter2]
- about: a chart of apps that no app renders is rendered with its defaults
  edit: {root.yaml: null}
  args: apps --strict
  shows: [web-prod, backup]
  lacks: [root]
- about: a file that git ignores defines nothing
  edit: {.gitignore: mail.yaml, draft/mail.yaml: "{kind: Application, metadata: {name: draft}}"}
  args: apps --strict
  stdout: *table
- about: an app that a kustomization patches is listed once, as patched
  edit:
    outer.yaml: "{kind: Application, metadata: {name: outer}, spec: {source: {path: inner}}}"
    inner/app.yaml: "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: child}, spec: {project: raw, source: {path: mail-extras}}}"
    inner/kustomization.yaml: |
      resources: [app.yaml]
      patches: [{target: {kind: Application}, patch: "- {op: replace, path: /spec/project, value: patched}"}]
  args: apps --strict
  shows: ["inner/app.yaml:1 (Application/outer)", patched]
  lacks: [raw]
- about: an app may manage its own definition
  edit:
    self/app.yaml: "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: self}, spec: {source: {path: self}}}"
  args: apps self --strict
  stdout: |
    NAME  PROJECT  SOURCE  RENDERED BY          DEFINED IN
    self  default  self    Argo CD (directory)  self/app.yaml:1
- about: kubectl's list covers a generator that asks a service
  edit:
    previews.yaml: "{kind: ApplicationSet, metadata: {name: previews}, spec: {generators: [pullRequest: {github: {}}]}}"
  args: apps . - --strict
  stdin: |
    apiVersion: v1
    kind: List
    items:
      - apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: preview-7, uid: "1", ownerReferences: [{kind: ApplicationSet, name: previews}]}
        spec: {source: {path: mail-extras}}
      - apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: web-dev, namespace: argocd, uid: "2"}
        spec: {project: stale, source: {path: web}}
  shows: [preview-7, "standard input:4", web-dev]
  lacks: [stale]
- about: a source that is pinned to a tag is read from that tag
  base: {mail.yaml: ["path: mail-extras", "path: mail-extras, targetRevision: v1.0.0"]}
  edit: {mail-extras/kustomization.yaml: "resources: [a.yaml]"}
  args: apps mail.yaml --strict
  shows: ["mail-extras@v1.0.0  Argo CD (directory)"]
- about: clusters come from a plain list too
  edit:
    clusters.yaml: "- {name: east, server: 'https://east.example.com', labels: {env: prod}}"
    agents.yaml: &agents |
      kind: ApplicationSet
      metadata: {name: agents}
      spec:
        goTemplate: true
        generators: [clusters: {selector: {matchLabels: {env: prod}}}]
        template:
          metadata: {name: "agent-{{ .name }}"}
          spec: {source: {path: web, plugin: {name: avp, parameters: [{name: parameters, map: {replicas: "7"}}]}}}
  args: apps agents.yaml --clusters clusters.yaml --strict
  shows: [agent-east]
  lacks: [in-cluster]
- about: with discovery off, Argo CD renders an app that names no plugin
  args: apps --no-discovery
  shows: ["tools/backup  Argo CD (directory)"]

- about: generate takes the name of an app that a chart makes
  edit: {secrets.yaml: "prod/db: {password: hunter2}", envs/prod.yaml: ["#1>", ">"]}
  args: generate --app web-prod --secrets secrets.yaml
  shows: ["replicas: 3", "password: aHVudGVyMg=="]
- about: generate takes the name of an app that a set makes, though a folder has that name too
  edit: {backup/README.md: ""}
  args: generate --app backup --mask
  shows: ["name: backup"]
- about: generate takes the name of an app of the clusters generator
  edit: {clusters.yaml: "{name: east, server: x, labels: {env: prod}}", agents.yaml: *agents}
  args: generate --app agent-east --clusters clusters.yaml --mask
  shows: ["replicas: 7"]
- about: generate says why a name may be missing
  edit: {agents.yaml: *agents}
  args: generate --app agent-east --mask
  code: 1
  shows: ['no file and no Application named "agent-east"', "--clusters FILE"]
- about: generate suggests a name
  args: generate --app web-prd --mask
  code: 1
  stdout: ""
  shows: ['did you mean "web-prod"?']
- about: generate does not take another repo's folder for this one's
  edit: {other.yaml: "{kind: Application, metadata: {name: other}, spec: {source: {repoURL: 'https://example.com/other', path: web}}}"}
  args: generate --app other --mask
  code: 1
  stdout: ""
  shows: [is another repo]
