apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  groups:
  - name: holdfast
    rules:
    - alert: HoldfastNoLeader
      expr: absent(holdfast_leader{job="holdfast-metrics", namespace="holdfast-system"} == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "No replica of the agent is working."
    - alert: HoldfastUnitFailed
      expr: holdfast_unit_state{job="holdfast-metrics", namespace="holdfast-system", state=~"Failed|RolledBack"} == 1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Unit {{ $labels.unit }} is {{ $labels.state }}. Run holdfast get {{ $labels.unit }}."
    - alert: HoldfastUnitDegraded
      expr: holdfast_unit_health{job="holdfast-metrics", namespace="holdfast-system", health="Degraded"} == 1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Unit {{ $labels.unit }} is degraded. Run holdfast get {{ $labels.unit }}."
    - alert: HoldfastUnitSuspended
      expr: holdfast_unit_state{job="holdfast-metrics", namespace="holdfast-system", state="Suspended"} == 1
      for: 24h
      labels: {severity: info}
      annotations:
        summary: "Unit {{ $labels.unit }} has been suspended for a day."
    - alert: HoldfastDeletionsHeld
      expr: holdfast_held_deletions{job="holdfast-metrics", namespace="holdfast-system"} > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: "Unit {{ $labels.unit }} waits for consent. Run holdfast approve {{ $labels.unit }}."
    - alert: HoldfastSourceStale
      expr: time() - holdfast_last_fetch_timestamp_seconds{job="holdfast-metrics", namespace="holdfast-system"} > 1800
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "{{ $labels.source }} has not been read for half an hour."
    - alert: HoldfastFight
      expr: holdfast_fights{job="holdfast-metrics", namespace="holdfast-system"} > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Something keeps changing objects of unit {{ $labels.unit }}."
