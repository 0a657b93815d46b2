apiVersion: holdfast.dev/v1
kind: Config
include: [../common/holdfast.yaml]
units:
- name: web
  path: ../../apps/web/production
  rollback: true
  windows:
  - {kind: deny, schedule: "0 17 * * FRI", duration: 63h, timeZone: Europe/Berlin}
- name: worker # merges with the common unit of this name
  drift: report
