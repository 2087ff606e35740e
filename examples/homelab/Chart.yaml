apiVersion: v2
name: homelab
description: Bootstraps a homelab
version: 1.0.0
dependencies:
  - name: database
    version: 1.0.0
    condition: database.enabled
