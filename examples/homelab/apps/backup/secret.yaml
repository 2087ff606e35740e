apiVersion: v1
kind: Secret
metadata:
  name: backup
stringData:
  RESTIC_REPOSITORY: s3:https://s3.example.com/homelab
  RESTIC_PASSWORD: <path:backup#password>
