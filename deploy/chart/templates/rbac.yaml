apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- range .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "{{ $.Release.Namespace }}.{{ $.Release.Name }}"
  namespace: {{ quote . }}
  labels:
    {{- include "holdfast.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
{{ include "holdfast.subjects" $ }}
{{- end }}
---
{{- if .Values.watchNamespaces }}
# What the agent needs for its records, store and Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
rules:
- {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, update, patch, delete]}
# The policy asks for report. To keep the teams' Roles, it must have the rights that those give.
- {apiGroups: [""], resources: [configmaps], verbs: [report, approve, promote]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [list, create, update, delete]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
- {apiGroups: [apps], resources: [deployments/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects:
{{ include "holdfast.subjects" $ }}
{{- else }}
# The agent applies whatever git declares, RBAC included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "{{ .Release.Namespace }}.{{ .Release.Name }}"
  labels:
    {{- include "holdfast.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
{{ include "holdfast.subjects" $ }}
{{- end }}
