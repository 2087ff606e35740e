- id: avp-check
  name: avp check
  description: Finds mistakes in placeholders, and credentials about to be committed
  entry: avp check
  language: rust
  # avp reads files in parallel itself.
  require_serial: true

- id: avp-check-system
  name: avp check
  description: The same, with the avp that is on PATH
  entry: avp check
  language: system
  require_serial: true

- id: avp-check-apps
  name: avp check --apps
  description: Also renders each Application that the changed files affect
  entry: avp check --apps
  language: rust
  require_serial: true
  # pre-commit names no deleted file. A commit that only deletes gets a check of every app.
  always_run: true

- id: avp-check-apps-system
  name: avp check --apps
  description: The same, with the avp that is on PATH
  entry: avp check --apps
  language: system
  require_serial: true
  always_run: true
