apiVersion: holdfast.dev/v1
kind: Config
include: [../common/holdfast.yaml]
units:
- name: web
  path: ../../apps/web/staging
- name: banner
  path: ../../apps/banner/staging
