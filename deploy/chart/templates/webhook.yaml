{{- if .Values.webhook }}
apiVersion: v1
kind: Service
metadata:
  {{- include "holdfast.metadata" (list . "-webhook") | nindent 2 }}
spec:
  selector:
    {{- include "holdfast.labels" $ | nindent 4 }}
  ports:
  - {name: webhook, port: 80, targetPort: webhook}
{{- end }}
