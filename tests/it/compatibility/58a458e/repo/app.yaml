apiVersion: v1
kind: Secret
metadata: {name: web}
data:
  plain: <path:db#password>
stringData:
  pinned: <path:secret/data/web#token#2>
  wrong: <path:db#user | base64>
