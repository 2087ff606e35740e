# Model-labelled. A sound repo of three apps, and runs of `check --apps` on it, each after its own changes to the files.
# `found` is each finding's app, place and rule.
files:
  secrets.yaml: "db: {password: canary1}\nshop: {token: canary2}\nsite: {host: canary3}\n"
  policy.yaml: "version: 1\nrules: [{projects: [default], allow: ['argocd:*']}, {projects: [shop], allow: ['argocd:shop']}]"
  apps/job.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: job}
    spec:
      source: {repoURL: "https://git.example.com/apps.git", path: job}
      project: shop
      destination: {namespace: jobs}
  apps/web.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: ApplicationSet
    metadata: {name: web}
    spec:
      generators: [{list: {elements: [{env: prod}, {env: test}]}}]
      template:
        metadata:
          name: web-{{env}}
          annotations:
            argocd.argoproj.io/manifest-generate-paths: .;/envs
        spec:
          destination: {namespace: web}
          source:
            repoURL: https://git.example.com/apps.git
            path: charts/web
            plugin: {name: avp, parameters: [{name: valueFiles, array: ["/envs/{{env}}.yaml"]}]}
  job/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: job}\nstringData:\n  token: <path:shop#token>\n"
  charts/web/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
  charts/web/templates/all.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data:
      host: {{ required "set host" .Values.host }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: web}
    data:
      password: {{ b64enc .Values.password }}
  envs/prod.yaml: "host: <path:site#host>\npassword: <path:db#password>\n"
  envs/test.yaml: "host: test.example.com\npassword: <path:db#password>\n"

runs:
  - {about: a sound repo, args: --strict --render --secrets=secrets.yaml --policy=policy.yaml, checked: 3, exit: 0}
  - {about: one values file, args: envs/prod.yaml, checked: 1, exit: 0}
  - {about: a shared template, args: charts/web/templates/all.yaml, checked: 2, exit: 0}
  - {about: a folder of Applications, args: apps, checked: 3, exit: 0}
  - {about: a file that no app reads, args: secrets.yaml, checked: 0, exit: 0}
  - {about: the policy, args: policy.yaml --policy=policy.yaml, checked: 3, exit: 0}
  - {about: a deleted file, args: job/gone.yaml, checked: 1, exit: 0}
  - about: a fault in an app that the change does not affect
    files: {envs/test.yaml: "{}"}
    args: job
    checked: 1
    exit: 0
  - about: names count from the current folder, and a file's own finding is not repeated
    files: {envs/test.yaml: "host: a\npassword: <path:db#password | uper>\n", envs/prod.yaml: "{}"}
    folder: envs
    args: ""
    checked: 2
    found: ["web-prod ../charts/web/templates/all.yaml:5 render-failed", "web-test test.yaml:2 bad-modifier"]
    exit: 1
  - about: each app is judged as its own project, with no store
    files: {job/secret.yaml: "apiVersion: v1\nkind: Secret\nstringData:\n  a: <path:db#password>\n"}
    args: --policy=policy.yaml
    checked: 3
    found: ["job job/secret.yaml:4 denied"]
    exit: 1
  - about: what only audit mode lets through
    files: {policy.yaml: "version: 1\nmode: audit\nrules: []"}
    args: job --policy=policy.yaml
    checked: 1
    found: ["job job/secret.yaml:5 would-be-denied"]
    exit: 0
  - about: with no discovery, a placeholder stays text
    args: job --no-discovery
    checked: 1
    found: ["job job/secret.yaml:5 unfilled-placeholder"]
    exit: 1
  - about: an Image Updater's file takes the app from the plugin
    files: {job/.argocd-source.yaml: "directory: {recurse: true}"}
    args: job/.argocd-source.yaml
    checked: 1
    found: ["null job/.argocd-source.yaml:1 plugin-bypassed", "job job/secret.yaml:5 unfilled-placeholder"]
    exit: 1
  - about: a template mangles one placeholder and leaves a folded one and a script whole
    files:
      charts/web/templates/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        data:
          a: {{ upper .Values.password }}
          script: grep -r "<path:" .
          b: {{ toYaml (dict "long" (print (repeat 16 "word ") .Values.host)) | quote }}
      envs/prod.yaml: "host: <path:site#host | trim | trim>\npassword: <path:db#password>\n"
    args: envs/prod.yaml
    checked: 1
    found: ["web-prod envs/prod.yaml:2 mangled-placeholder"]
    exit: 1
  - about: a chart computes on an app's own value, and hashes another into env
    files:
      charts/web/templates/all.yaml: |
        apiVersion: v1
        kind: Pod
        metadata: {name: web, labels: {size: x{{ len .Values.host }}}}
        spec: {containers: [{env: [{name: A, value: {{ sha256sum .Values.password }}}]}]}
    args: envs/prod.yaml --render
    checked: 1
    found: ["web-prod apps/web.yaml:14 digest-in-env", "web-prod envs/prod.yaml:1 computed-placeholder"]
    exit: 0
  - about: a generated app's annotation misses a dependency
    files:
      charts/web/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}"
      charts/lib/Chart.yaml: "{apiVersion: v2, name: lib, version: 1.0.0, type: library}"
    args: envs/prod.yaml
    checked: 1
    found: ["web-prod apps/web.yaml:10 missed-path"]
    exit: 1
  - about: another repo and a generator that needs a server
    files: &unknown
      apps/other.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: other}
        spec: {source: {repoURL: "https://git.example.com/other.git", path: a}}
        ---
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata: {name: previews}
        spec: {generators: [{pullRequest: {}}], template: {metadata: {name: a}}}
    args: apps/other.yaml
    checked: 1
    found: &not-checked ["null apps/other.yaml:6 not-checked", "other apps/other.yaml:4 not-checked"]
    exit: 0
  - {about: the same under strict, files: *unknown, args: apps/other.yaml --strict, checked: 1, found: *not-checked, exit: 1}
  - about: two apps with one name hide no other fault
    files:
      apps/more.yaml: "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: job}, spec: {source: {path: job}}}"
      envs/test.yaml: "{}"
    args: ""
    checked: 4
    found: ["null apps/more.yaml:1 bad-application", "web-test charts/web/templates/all.yaml:5 render-failed"]
    exit: 1
  - about: under cluster delivery, only the host name passes through Argo CD, and the agent's secrets are proved
    files: {secrets.yaml: "db: {password: canary1}\nsite: {host: canary3}\n"}
    args: --delivery=cluster --secrets=secrets.yaml
    checked: 3
    found: ["job job/secret.yaml:5 missing-secret", "web-prod envs/prod.yaml:1 through-argocd"]
    exit: 1
  - about: the agent's rules judge what is left to it, and a rule can keep an app inline
    files:
      policy.yaml: |
        version: 1
        rules:
          - {projects: [default], allow: ["argocd:site"]}
          - {projects: [shop], allow: ["argocd:shop"], delivery: inline}
          - {targets: [jobs], allow: ["argocd:db"]}
    args: job envs/test.yaml --delivery=cluster --policy=policy.yaml
    checked: 2
    found: ["job job/secret.yaml:5 through-argocd", "web-test envs/test.yaml:2 denied"]
    exit: 1
  - about: a hydrated app's secrets are proved, though its render reads none
    files:
      job/secret.yaml: "apiVersion: v1\nkind: Secret\nstringData:\n  a: <path:db#absent>\n"
      apps/job.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: job}
        spec:
          sourceHydrator:
            drySource: {repoURL: "https://git.example.com/apps.git", path: job}
            syncSource: {targetBranch: live, path: job}
    args: job --secrets=secrets.yaml
    checked: 1
    found: ["job job/secret.yaml:4 missing-secret"]
    exit: 1
  - about: with no discovery, nothing would fill a hydrated branch
    files:
      job/secret.yaml: "apiVersion: v1\nkind: Secret\nstringData:\n  a: <path:db#absent>\n"
      apps/job.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: job}
        spec:
          sourceHydrator:
            drySource: {repoURL: "https://git.example.com/apps.git", path: job, plugin: {name: avp}}
            syncSource: {targetBranch: live, path: job}
    args: job --no-discovery
    checked: 1
    found: ["job job/secret.yaml:4 render-failed"]
    exit: 1
  - about: an optional values file that the annotation leaves out
    files:
      apps/job.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata: {name: job, annotations: {argocd.argoproj.io/manifest-generate-paths: .;/envs/test.yaml}}
        spec:
          source:
            path: charts/web
            plugin:
              name: avp
              parameters: [{name: valueFiles, array: [/envs/test.yaml, /envs/later.yaml]}, {name: ignoreMissingValueFiles, string: "true"}]
    args: apps/job.yaml
    checked: 1
    found: ["job apps/job.yaml:3 missed-path"]
    exit: 1
  - about: a root chart with a placeholder of its own, and no Application
    files:
      root/Chart.yaml: &root-chart "{apiVersion: v2, name: root, version: 1.0.0}"
      root/values.yaml: &root-values "token: <path:db#password>"
      root/templates/all.yaml: &root-template |
        apiVersion: v1
        kind: Secret
        stringData: {token: {{ quote .Values.token }}}
        ---
        {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: child}, spec: {source: {path: job}}}
    args: root
    checked: 1
    found: ["null root/Chart.yaml:1 not-checked"]
    exit: 0
  - about: the same chart with its Application
    files:
      root/Chart.yaml: *root-chart
      root/values.yaml: *root-values
      root/templates/all.yaml: *root-template
      root.yaml: "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: root}, spec: {source: {path: root}}}"
    args: root --strict --secrets=secrets.yaml
    checked: 2
    exit: 0
