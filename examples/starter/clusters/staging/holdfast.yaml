apiVersion: holdfast.dev/v1
kind: Config
include: [../common.yaml]
cluster: {name: staging}
defaults: {rollback: true, timeout: 30s}
units:
- {path: ../../apps/*/staging, name: "{dir}"}
