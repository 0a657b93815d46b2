{{- if .Values.monitoring }}
apiVersion: v1
kind: Service
metadata:
  {{- include "holdfast.metadata" (list . "-metrics") | nindent 2 }}
spec:
  selector:
    {{- include "holdfast.labels" $ | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "holdfast.labels" $ | nindent 6 }}
  endpoints:
  - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
{{- $series := printf `job="%s-metrics", namespace="%s"` .Release.Name .Release.Namespace }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace `job="holdfast-metrics", namespace="holdfast-system"` $series | fromYaml }}
{{- $_ := set (first $alerts.spec.groups) "name" .Release.Name }}
spec: {{ toJson $alerts.spec }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "holdfast.metadata" (list . "-dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  holdfast.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
