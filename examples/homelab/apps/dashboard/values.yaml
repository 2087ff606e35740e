title: Home
apiToken: <path:dashboard#api-token>
trustedCA: <path:dashboard#ca.crt>
