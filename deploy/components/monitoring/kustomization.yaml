# For the Prometheus Operator, and for Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- service.yaml
- monitor.yaml
- alerts.yaml
configMapGenerator:
- name: holdfast-dashboard
  namespace: holdfast-system
  files: [holdfast.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: holdfast
