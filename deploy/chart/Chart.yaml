apiVersion: v2
name: holdfast
description: A GitOps pull agent for Kubernetes
type: application
# make dist gives both the version of the build.
version: 0.0.0
appVersion: devel
kubeVersion: ">=1.33.0-0"
