apiVersion: v2
name: database
description: The login to the homelab's database
version: 1.0.0
