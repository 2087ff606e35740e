# Cases for ../apps/scenario.rs, on ../apps/monorepo.yaml.
- about: a chart full of random values has not changed
  base: &random
    envs/dev.yaml: |
      port: 80
      flags: ""
    web/templates/random.yaml: |
      {{- $password := .Values.given | default (randAlphaNum 16) }}
      {{- $ca := genSelfSignedCertWithKey "web" nil nil 365 (genPrivateKey "ecdsa") }}
      apiVersion: v1
      kind: Secret
      metadata: {name: random}
      data:
        password: {{ $password | b64enc }}
        bytes: {{ randBytes 32 }}
        certificate: {{ $ca.Cert | b64enc }}
        config: {{ printf "token=%s\nport=%v\n" (randAlphaNum 20) .Values.port | b64enc }}
      stringData:
        login: {{ htpasswd "me" (randAlpha 8) | quote }}
        symbols: {{ randAscii 24 | quote }}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: random
        annotations: {checksum: {{ sha256sum $password }}, time: {{ now | quote }}, id: {{ uuidv4 }}}
      data:
        command: serve --port {{ .Values.port }} --id {{ randAlphaNum 12 }}{{ .Values.flags }}
      ---
      apiVersion: batch/v1
      kind: Job
      metadata: {name: migrate-{{ randAlpha 8 | lower }}}
      spec:
        seed: {{ randInt 1000000 999999999 }}
        env:
          {{- range .Values.env }}
          - {name: {{ . }}, value: a}
          {{- end }}
          - {name: RUN, value: {{ randAlpha 10 }}}
  edit: {envs/dev.yaml: [port, "unused: 1\nport"]}
  args: diff --base HEAD --exit-code
  stdout: ""
- about: a change in the same string as a random value
  base: *random
  edit: {envs/dev.yaml: ["80", "81\nenv: [NEW]"]}
  args: diff --base HEAD
  shows:
    - "-  command: serve --port 80 --id (random)\n+  command: serve --port 81 --id (random)\n"
    - "+  config: (hidden, changed)\n"
    - "   password: (hidden)\n"
    - "+++ b/web-dev/Job/migrate-(random)"
    - "+  - name: NEW\n+    value: a\n   - name: RUN\n     value: (random)\n"
  lacks: [/dev/null]
- about: text that is removed right after a random value
  base: {<<: *random, envs/dev.yaml: "flags: ' --debug'"}
  edit: {envs/dev.yaml: "flags: ''"}
  args: diff --base HEAD
  shows: ["--debug\n+  command: "]
- about: a placeholder that gives way to a random value
  base: {<<: *random, envs/dev.yaml: "given: <path:db#password>"}
  edit: {envs/dev.yaml: [given, givn]}
  args: diff --base HEAD
  shows: ["-  password: base64(<path:db#password>)", "+  password: (hidden, changed)"]
- about: a literal of the same length that gives way to a random value
  base: {<<: *random, envs/dev.yaml: "given: hunter2hunter2hu"}
  edit: {envs/dev.yaml: [given, givn]}
  args: diff --base HEAD
  shows: ["+  password: (hidden, changed)"]
  lacks: [hunter2]
