# Made-up values, as `path: {key: value}`. Never commit a real file of this kind.
github-app:
  id: "123456"
  installation-id: "7890123"
  private-key: |-
    -----BEGIN RSA PRIVATE KEY-----
    VGhpcyBpcyBub3QgYSBrZXkuIEl0IG9ubHkgaGFzIHRoZSBzaGFwZSBvZiBvbmUs
    IHNvIHRoYXQgdGhlIGV4YW1wbGUgaGFzIGEgbXVsdGktbGluZSB2YWx1ZS4=
    -----END RSA PRIVATE KEY-----
databases:postgres:
  password: made&up/p@ssword
dashboard:
  api-token: "made-up: #token"
  ca.crt: |-
    -----BEGIN CERTIFICATE-----
    VGhpcyBpcyBub3QgYSBjZXJ0aWZpY2F0ZSBlaXRoZXIu
    -----END CERTIFICATE-----
backup:
  password: correct horse battery staple
