# What every cluster has. Paths are relative to this file.
apiVersion: holdfast.dev/v1
kind: Config
defaults:
  dependsOn: [infrastructure]
units:
- path: ../../infrastructure
- name: worker
  path: ../../apps/worker/base
