apiVersion: v2
name: dashboard
description: The settings of a start page
version: 1.0.0
