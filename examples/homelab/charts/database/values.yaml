host: postgres.databases.svc
user: homelab
password: ""
