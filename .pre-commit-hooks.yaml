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
