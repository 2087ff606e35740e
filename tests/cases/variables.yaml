# Model-labelled. A case expands `text` under `key` (default `v`) of a ConfigMap, or else a whole `object`.
# It gives exactly `want`, or an error that holds `error`.
variables:
  ARGOCD_APP_NAME: web
  ARGOCD_APP_REVISION: 0123456789abcdef
  ARGOCD_ENV_STAGE: dev
  ARGOCD_ENV_DEEP: team/dev
  ARGOCD_ENV_EMPTY: ""
  ARGOCD_ENV_KEY: "app#other"
  ARGOCD_ENV_MODIFIER: "app | raw"
  ARGOCD_ENV_END: "app>"
  ARGOCD_ENV_AGAIN: "${ARGOCD_ENV_STAGE}"
  ARGOCD_ENV_STORE: corp://app
  ARGOCD_ENV_SLASHES: //app
cases:
  - about: plugin.env and the build variables, with or without braces
    text: "${ARGOCD_ENV_STAGE} <path:corp://${ARGOCD_ENV_DEEP}/$ARGOCD_APP_NAME/${ARGOCD_APP_REVISION_SHORT}#k | trim>"
    want: "${ARGOCD_ENV_STAGE} <path:corp://team/dev/web/0123456#k | trim>"
  - about: another dollar sign, and a default's text, stay
    text: "<path:a$b/${ARGOCD_ENV_STAGE}#k | default ${ARGOCD_ENV_STAGE}>"
    want: "<path:a$b/dev#k | default ${ARGOCD_ENV_STAGE}>"
  - about: a document keeps every other byte, and its comments are not read
    key: c.yaml
    text: "# <path:${ARGOCD_ENV_UNSET}#k>\na: [<path:${ARGOCD_ENV_STAGE}#k | jsonPath {.a}>]\n<path:${ARGOCD_ENV_STAGE}#k | raw>\n"
    want: "# <path:${ARGOCD_ENV_UNSET}#k>\na: [<path:dev#k | jsonPath {.a}>]\n<path:dev#k | raw>\n"
  - about: JSON with a bare placeholder and an escaped one
    text: '{"a": <path:${ARGOCD_ENV_STAGE}#n>, "b": "\u003cpath:${ARGOCD_ENV_STAGE}#k\u003e", "c": "\u003cpath:x#k\u003e"}'
    want: '{"a": <path:dev#n>, "b": "<path:dev#k>", "c": "\u003cpath:x#k\u003e"}'
  - about: escapes among text stay, so that the value will be escaped
    key: a.sh
    text: 'x \u003cpath:${ARGOCD_ENV_STAGE}#k\u003e %3Cpath%3A%24%7BARGOCD_ENV_DEEP%7D%23k%3E'
    want: 'x \u003cpath:dev#k\u003e %3Cpath%3Ateam%2Fdev%23k%3E'
  - about: the path annotation, and a key
    object: {kind: A, metadata: {annotations: {avp.kubernetes.io/path: "${ARGOCD_ENV_STAGE}/a"}}, "<path:$ARGOCD_APP_NAME#k>": <k>}
    want: {kind: A, metadata: {annotations: {avp.kubernetes.io/path: dev/a}}, "<path:web#k>": <k>}
  - {about: unset, text: "<path:${ARGOCD_ENV_UNSET}/a#k | optional>", error: ARGOCD_ENV_UNSET is unset or empty}
  - {about: empty, text: "<path:a/${ARGOCD_ENV_EMPTY}#k | default x>", error: set EMPTY in the Application's plugin.env}
  - {about: a build variable that was not sent, text: "<path:${ARGOCD_APP_PROJECT_NAME}#k>", error: unset or empty}
  - {about: the sidecar's own environment, text: "<path:${HOME}#k>", error: "write ${ARGOCD_ENV_HOME}"}
  - {about: the escape of plugin.env, text: "<path:$${ARGOCD_ENV_STAGE}#k>", error: second $}
  - {about: no closing brace, text: "<path:${ARGOCD_ENV_STAGE#k>", error: is no variable}
  - {about: in a key, text: "<path:a#${ARGOCD_ENV_STAGE}>", error: only in the path}
  - {about: in a version, text: "<path:a#k#${ARGOCD_ENV_STAGE}>", error: only in the path}
  - {about: it adds no key, text: "<path:${ARGOCD_ENV_KEY}#k>", error: holds a character}
  - {about: it adds no modifier, text: "<path:${ARGOCD_ENV_MODIFIER}#k>", error: holds a character}
  - {about: it ends no placeholder, text: "<path:${ARGOCD_ENV_END}#k>", error: holds a character}
  - {about: it adds no variable, text: "<path:${ARGOCD_ENV_AGAIN}#k>", error: holds a character}
  - {about: it adds no store, text: "<path:${ARGOCD_ENV_STORE}#k>", error: cannot choose the store}
  - {about: nor a store's name, text: "<path:${ARGOCD_ENV_STAGE}://a#k>", error: cannot choose the store}
  - {about: nor its slashes, text: "<path:corp:${ARGOCD_ENV_SLASHES}#k>", error: cannot choose the store}
  - about: nor does one in the annotation
    object: {kind: A, metadata: {annotations: {avp.kubernetes.io/path: "${ARGOCD_ENV_STORE}"}}, a: <k>}
    error: cannot choose the store
