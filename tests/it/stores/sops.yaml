# One of each kind of value that sops encrypts. The keys are not in order, since the MAC depends on it.
all:
  text: "é \"quoted\"\n"
  # A comment in a mapping.
  block: |
    one
    two
  empty: ""
  nothing: null
  scalars: [-3, 1.5, 0.000001, true, false, "007", "yes", "no", "1e3", "0x1f", "1_000", "true", "2001-02-03"]
  list:
    # A comment in a list.
    - name: a
      port: 80
    - [nested, 9007199254740993]
  dates: 2001-02-03T04:05:06Z
  "a:b": {}
  bare_unencrypted: as it is
