# Model-labelled. A monorepo with planted faults. Each of `apps` becomes apps/NAME.yaml, which the app `root` syncs.
# `fails` is the one error that `check --apps` gives the app, as its place and its rule. REPO stands for the repo's URL,
# and NAMESPACE for Argo CD's namespace.
secrets:
  db: {password: canary-password, host: canary.example.com}
  shop: {token: canary-token}
policy: |
  version: 1
  rules:
    - {projects: [default], allow: ["NAMESPACE:*"]}
    - {projects: [shop], allow: ["NAMESPACE:shop"]}

apps:
  # These are sound, though the chart does not render with its default values.
  web:
    source: &web {path: charts/web, plugin: {name: avp, parameters: [{name: valueFiles, array: [/envs/web.yaml]}]}}
  web-with-paths: {source: *web, paths: .;/envs/web.yaml}
  web-filled:
    source:
      path: charts/web
      plugin: {name: avp, parameters: [{name: valueFiles, array: [/envs/web.yaml]}, {name: fillValues, string: "true"}]}
  shop:
    project: shop
    source:
      path: charts/web
      plugin: {name: avp, parameters: [{name: values, string: "{host: a, password: '<path:shop#token>'}"}]}
  discovered: {source: {path: overlays/good}}
  staged: {source: {path: plain/staged, plugin: {name: avp, env: [{name: SECRET, value: db}]}}}
  native: {source: {path: charts/web, helm: {values: "{host: a, password: b}"}}}

  # Argo CD turns these red.
  missing-secret:
    source: {path: charts/web, plugin: {name: avp, parameters: [{name: valueFiles, array: [/envs/no-secret.yaml]}]}}
    fails: envs/no-secret.yaml:2 missing-secret
  missing-filled-key:
    source:
      path: charts/web
      plugin: {name: avp, parameters: [{name: valueFiles, array: [/envs/no-key.yaml]}, {name: fillValues, string: "true"}]}
    fails: envs/no-key.yaml:2 missing-secret
  missing-generic-key: {source: {path: overlays/bad}, fails: "base/secret.yaml:5 missing-secret"}
  missing-stage:
    source: {path: plain/staged, plugin: {name: avp, env: [{name: SECRET, value: absent}]}}
    fails: plain/staged/secret.yaml:4 missing-secret
  unset-variable:
    source: {path: plain/staged, plugin: {name: avp}}
    fails: apps/unset-variable.yaml malformed-placeholder
  other-project: {project: shop, source: *web, fails: "envs/web.yaml:2 denied"}
  protected: {source: {path: plain/protected}, fails: "plain/protected/secret.yaml:4 denied"}
  bad-modifier: {source: {path: plain/modifier}, fails: "plain/modifier/secret.yaml:4 bad-modifier"}
  value-that-does-not-fit: {source: {path: plain/unfit}, fails: "plain/unfit/secret.yaml:4 render-failed"}
  required-value:
    source: {path: charts/web, plugin: {name: avp}}
    fails: charts/web/templates/secret.yaml:5 render-failed
  native-required-value:
    source: {path: charts/web, helm: {releaseName: a}}
    fails: charts/web/templates/secret.yaml:5 render-failed
  missing-values-file:
    source: {path: charts/web, plugin: {name: avp, parameters: [{name: valueFiles, array: [/envs/absent.yaml]}]}}
    fails: apps/missing-values-file.yaml render-failed
  bad-parameter:
    source: {path: charts/web, plugin: {name: avp, parameters: [{name: valueFile, array: [/envs/web.yaml]}]}}
    fails: apps/bad-parameter.yaml bad-parameter
  own-setting:
    source: {path: overlays/good, plugin: {name: avp, env: [{name: AVP_TYPE, value: vault}]}}
    fails: apps/own-setting.yaml render-failed
  two-tools:
    source: {path: charts/web, plugin: {name: avp}, helm: {releaseName: a}}
    fails: apps/two-tools.yaml bad-application
  missing-folder: {source: {path: charts/absent}, fails: "apps/missing-folder.yaml bad-application"}
  missing-base: {source: {path: overlays/broken}, fails: "apps/missing-base.yaml render-failed"}
  broken-yaml: {source: {path: plain/broken}, fails: "plain/broken/config.yaml:4 render-failed"}
  empty: {source: {path: plain/empty, plugin: {name: avp}}, fails: "apps/empty.yaml render-failed"}

  # Argo CD shows no error for these.
  as-text:
    source: {path: charts/web, helm: {valueFiles: [/envs/web.yaml]}}
    fails: envs/web.yaml:2 unfilled-placeholder
  stale: {source: *web, paths: ., fails: "apps/stale.yaml missed-path"}

# What the ApplicationSet makes.
generated: {team-a: null, team-b: "teams/b/secret.yaml:4 missing-secret"}

files:
  apps/teams.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: ApplicationSet
    metadata: {name: teams, namespace: NAMESPACE}
    spec:
      generators: [{git: {repoURL: REPO, revision: HEAD, directories: [{path: teams/*}]}}]
      template:
        metadata: {name: "team-{{path.basename}}"}
        spec:
          project: default
          source: {repoURL: REPO, path: "{{path}}", plugin: {name: avp}}
          destination: {server: "https://kubernetes.default.svc", namespace: NAMESPACE}
  charts/web/Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
  charts/web/templates/secret.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ .Release.Name }}}
    stringData:
      host: {{ required "set host" .Values.host }}
    data:
      password: {{ b64enc .Values.password }}
  envs/web.yaml: "host: web.example.com\npassword: <path:db#password>\n"
  envs/no-secret.yaml: "host: <path:db#host>\npassword: <path:database#password>\n"
  envs/no-key.yaml: "host: <path:db#host>\npassword: <path:db#pasword>\n"
  base/kustomization.yaml: "resources: [secret.yaml]"
  base/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: generic}\nstringData:\n  a: <password>\n"
  overlays/good/kustomization.yaml: "resources: [../../base]\ncommonAnnotations: {avp.kubernetes.io/path: db}\n"
  overlays/bad/kustomization.yaml: "resources: [../../base]\ncommonAnnotations: {avp.kubernetes.io/path: shop}\n"
  overlays/broken/kustomization.yaml: "resources: [../../absent]\n"
  plain/staged/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: '<path:${ARGOCD_ENV_SECRET}#host>'}"
  plain/protected/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\nstringData: {a: '<path:argocd-secret#server.secretkey>'}"
  plain/modifier/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: c}\nstringData: {a: '<path:db#host | uper>'}"
  plain/unfit/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: d}\nstringData: {a: '<path:db#host | base64decode>'}"
  plain/broken/config.yaml: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: e}\ndata: a: b\n"
  plain/empty/README.md: Nothing yet.
  teams/a/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: f}\nstringData: {a: '<path:db#host>', b: '<path:later#b | optional>'}"
  teams/b/secret.yaml: "apiVersion: v1\nkind: Secret\nmetadata: {name: g}\nstringData: {a: 'pg://<path:db#host>/<path:db#name>'}"
