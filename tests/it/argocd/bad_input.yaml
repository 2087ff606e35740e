# Apps that must fail as a whole, and what the message must hold.
# The Secret `db` has the key `password`. Each app also has a good object that uses it.
- about: helm fails
  files:
    Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
    templates/broken.yaml: '{{ required "give a host name" .Values.host }}'
  message: [templates/broken.yaml, give a host name]

- about: a chart prints invalid YAML
  files:
    Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
    templates/broken.yaml: "data: [never closed"
  message: [templates/broken.yaml]

- about: a Secret is missing
  files:
    web.yaml: |
      apiVersion: v1
      kind: Secret
      metadata: {name: web}
      stringData: {token: "<path:no-such-secret#token>"}
  message: [no-such-secret, Secret/web, stringData.token, web.yaml, "help:"]

- about: every missing key is listed at once
  files:
    one.yaml: |
      apiVersion: v1
      kind: Secret
      metadata: {name: one}
      stringData: {a: "<path:db#pasword>", b: "<path:db#user>"}
    two.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: two}
      data: {c: "<path:db#host>", d: "<path:gone#key>"}
  message: ['"pasword"', 'did you mean "password"', '"user"', '"host"', gone, Secret/one, ConfigMap/two, data.c]

- about: the account may not read a Secret
  files:
    web.yaml: |
      apiVersion: v1
      kind: Secret
      metadata: {name: web}
      stringData: {token: "<path:kube-system:private#token>"}
  message: [kube-system, private, Role, get, Secret/web, "help:"]

- about: a file is invalid YAML
  files:
    web.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: web
  message: [web.yaml]

- about: a document has no kind
  files:
    web.yaml: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: web}
      ---
      apiVersion: v1
      metadata: {name: kindless}
  message: [web.yaml, kind]

- about: a chart prints a document that is no object
  files:
    Chart.yaml: "{apiVersion: v2, name: web, version: 1.0.0}"
    templates/stray.yaml: "colour: blue"
  message: [templates/stray.yaml, kind]

- about: a folder holds jsonnet
  files:
    main.jsonnet: "{}"
  message: [main.jsonnet, "help:"]
