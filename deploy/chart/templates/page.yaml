{{- if .Values.page.enabled }}
{{- $p := .Values.page }}
{{- $_ := required "page.publicUrl is required" $p.publicUrl }}
{{- $_ := required "page.oidcIssuer is required" $p.oidcIssuer }}
{{- $_ := required "page.oidcClientId is required" $p.oidcClientId }}
{{- $secrets := list (list "oidc-secret" "OIDC_SECRET" (required "page.oidcSecret is required" $p.oidcSecret)) (list "fleet-secret" "SECRET_DIR" $p.fleetSecret) (list "fleet-keys" "VERIFY_DIR" $p.fleetKeys) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "holdfast.metadata" (list . "-page") | nindent 2 }}
---
# The page holds no other right, and makes every request as the person who has logged in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ .Release.Namespace }}.{{ .Release.Name }}-page"
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
rules:
- {apiGroups: [""], resources: [users, groups], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "{{ .Release.Namespace }}.{{ .Release.Name }}-page"
  labels:
    {{- include "holdfast.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Namespace }}.{{ .Release.Name }}-page"}
subjects:
- {kind: ServiceAccount, name: "{{ .Release.Name }}-page", namespace: "{{ .Release.Namespace }}"}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "holdfast.metadata" (list . "-page") | nindent 2 }}
spec:
  selector:
    app.kubernetes.io/name: holdfast-page
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holdfast.metadata" (list . "-page") | nindent 2 }}
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast-page
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast-page
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      serviceAccountName: "{{ .Release.Name }}-page"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      volumes:
      {{- range $secrets }}{{ if index . 2 }}
      - {name: {{ index . 0 }}, secret: {secretName: {{ index . 2 | quote }}}}
      {{- end }}{{ end }}
      containers:
      - name: page
        args: [serve]
        image: {{ include "holdfast.image" . | quote }}
        volumeMounts:
        {{- range $secrets }}{{ if index . 2 }}
        - {name: {{ index . 0 }}, mountPath: /{{ index . 0 }}, readOnly: true}
        {{- end }}{{ end }}
        env:
        {{- range list (list "PUBLIC_URL" $p.publicUrl) (list "OIDC_ISSUER" $p.oidcIssuer) (list "OIDC_CLIENT_ID" $p.oidcClientId) (list "USERNAME_CLAIM" $p.usernameClaim) (list "GROUPS_CLAIM" $p.groupsClaim) (list "CLAIM_PREFIX" $p.claimPrefix) (list "SESSION_LIFE" $p.sessionLife) (list "FLEET_URL" $p.fleetUrl) }}{{ if index . 1 }}
        - {name: HOLDFAST_{{ index . 0 }}, value: {{ index . 1 | replace "$" "$$" | toJson }}}
        {{- end }}{{ end }}
        {{- range $secrets }}{{ if index . 2 }}
        - {name: HOLDFAST_{{ index . 1 }}, value: /{{ index . 0 }}}
        {{- end }}{{ end }}
        - name: HOLDFAST_NAME
          valueFrom:
            fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/instance']"}
        - name: HOLDFAST_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        ports:
        - {name: http, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /healthz, port: http}
        resources:
          requests: {cpu: 10m, memory: 96Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
