{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "holdfast.labels" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
  # A standby passes webhook calls on to the leader.
  - from:
    - podSelector:
        matchLabels:
          {{- include "holdfast.labels" $ | nindent 10 }}
  {{- with .Values.networkPolicy.metricsFrom }}
  - {ports: [{port: http}], from: {{ toJson . }}}
  {{- end }}
  {{- if .Values.webhook }}
  - {ports: [{port: webhook}], from: {{ toJson .Values.networkPolicy.webhookFrom }}}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
