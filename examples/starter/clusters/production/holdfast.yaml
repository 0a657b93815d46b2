apiVersion: holdfast.dev/v1
kind: Config
include: [../common.yaml]
cluster: {name: production}
defaults:
  after: {clusters: [staging], soak: 5s}
units:
- {path: ../../apps/*/production, name: "{dir}"}
