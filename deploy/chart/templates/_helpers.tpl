{{- define "holdfast.labels" -}}
app.kubernetes.io/name: holdfast
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This takes the chart's context and a suffix for the release's name. */}}
{{- define "holdfast.metadata" -}}
{{- $ := index . 0 -}}
name: {{ print $.Release.Name (index . 1) | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "holdfast.labels" $ | nindent 2 }}
{{- end }}

{{- define "holdfast.subjects" -}}
- {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "holdfast.image" -}}
{{- $repository := required "image.repository is required: make image builds one" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}
