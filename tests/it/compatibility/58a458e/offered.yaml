# What commit 58a458e offered. Nothing here may change.

flags:
  generate:
    [--app, --project, -o, --output, --text, --mask, --online, --secrets, --policy, --kubeconfig, --context, -c,
     --config-path, -s, --secret-name, --name, -n, --namespace, -f, --values, --set, --set-string, --set-file,
     --set-json, --set-literal, --kube-version, -a, --api-versions, --show-only, --skip-crds, --skip-tests,
     --skip-schema-validation, --no-hooks, --is-upgrade, --fill-values]
  check:
    [--format, --strict, --render, --online, --secrets, --policy, --kubeconfig, --context, -c, --config-path, -s,
     --secret-name, --project, --repo, --app-name, --namespace]
  refs:
    [--format, --render, --rbac, --service-account, --live, --kubeconfig, --context]
  serve:
    [--config-dir-path, --metrics-address, --secrets, --policy, --kubeconfig, --context, -c, --config-path, -s,
     --secret-name, --loglevel, --logformat, --otlp-address, --otlp-insecure, --otlp-headers, --otlp-attrs,
     --otlp-sample-ratio]
  watch:
    [--poll-interval, --refresh-rate, --metrics-address, --policy, --kubeconfig, --context, -c, --config-path, -s,
     --secret-name, --loglevel, --logformat]
  discover:
    []
  doctor:
    [--config-dir-path, --secrets, --policy, --kubeconfig, --context, -c, --config-path, -s, --secret-name]

settings:
  # `avp generate` refuses a value of these that makes no sense.
  checked:
    [AVP_APP_SETTINGS, AVP_DEPENDENCY_CACHE_SIZE, AVP_KUSTOMIZE_HELM, AVP_KUSTOMIZE_REMOTE, AVP_LANDLOCK, AVP_LITERAL,
     AVP_MAX_ALIAS_SIZE, AVP_MAX_DEPENDENCIES, AVP_MAX_DEPTH, AVP_MAX_ENCODING_DEPTH, AVP_MAX_FILES,
     AVP_MAX_FILLED_SIZE, AVP_MAX_NODES, AVP_MAX_PLACEHOLDERS, AVP_MAX_QUEUE, AVP_MAX_RENDER_MEMORY,
     AVP_MAX_RENDER_SIZE, AVP_MAX_SECRETS, AVP_MAX_SECRET_SIZE, AVP_MAX_UNPACKED_SIZE, AVP_MAX_UPLOAD_SIZE,
     AVP_PARALLELISM, AVP_PATH_VALIDATION, AVP_STORE_TIMEOUT, AVP_TRACK_REFS]
  others:
    [AVP_AMBIENT_CREDENTIALS, AVP_AUTH_TYPE, AVP_AZURE_VAULT_URL, AVP_CACHE_SIZE, AVP_EXEC_COMMAND, AVP_GCP_ENDPOINT,
     AVP_GITHUB_TOKEN, AVP_HELM_REGISTRY_CONFIG, AVP_HELM_REPOSITORIES, AVP_K8S_MOUNT_PATH, AVP_K8S_ROLE,
     AVP_K8S_TOKEN_PATH, AVP_KV_VERSION, AVP_MOUNT_PATH, AVP_PASSWORD, AVP_POLICY, AVP_RECORDS_NAMESPACE,
     AVP_RENDER_TIMEOUT, AVP_ROLE_ID, AVP_SECRET_ID, AVP_TYPE, AVP_USERNAME]

# A value of each, by the kind of app that takes it.
parameters:
  helm:
    - {name: valueFiles, array: []}
    - {name: values, string: "a: b"}
    - {name: parameters, map: {}}
    - {name: stringParameters, map: {}}
    - {name: fileParameters, map: {}}
    - {name: releaseName, string: web}
    - {name: namespace, string: web}
    - {name: kubeVersion, string: "1.30.0"}
    - {name: apiVersions, array: []}
    - {name: skipCrds, string: "false"}
    - {name: skipTests, string: "false"}
    - {name: skipSchemaValidation, string: "false"}
    - {name: ignoreMissingValueFiles, string: "false"}
    - {name: fillValues, string: "false"}
    - {name: cache, string: "false"}
  plain:
    - {name: recurse, string: "false"}
    - {name: include, string: "*"}
    - {name: exclude, string: web}
    - {name: cache, string: "false"}

metrics:
  serve:
    [avp_calls, avp_calls_in_flight, avp_call_duration_seconds, avp_stage_duration_seconds, avp_secret_reads,
     avp_render_cache_hits, avp_record_write_failures]
  watch:
    [avp_watch_records, avp_watch_stale_applications, avp_watch_refreshes, avp_watch_lookups, avp_watch_errors]
