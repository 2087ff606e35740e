apiVersion: v2
name: argo-cd
description: A stand-in for the argo-cd chart, with a repo-server of the same shape that takes the same values
version: 0.0.0
