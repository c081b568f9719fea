apiVersion: v2
name: kubevet
description: Acceptance tests for a Kubernetes cluster, every night and as a gate
type: application
version: 0.2.0
appVersion: 0.2.0
