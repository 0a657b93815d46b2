{{- range $name, $url := dict "repo" .Values.repo "page.fleetUrl" .Values.page.fleetUrl }}
{{- /* Only in SSH is a name before the host certain to be no token. */}}
{{- if regexMatch "(?i)^((https?|oci)://[^/]*|[a-z]+://[^/]*:[^/]*)@" $url }}
{{- fail (printf "%s has a password in it, or a token, which anyone who can read the Deployment would see: put that into a Secret, and name it in secret or page.fleetSecret" $name) }}
{{- end }}
{{- end }}
{{- $flags := dict
  "REPO" (required "repo is required: the URL of a git repository" .Values.repo) "REF" .Values.ref "PATH" .Values.path
  "READ" (join "," .Values.read) "CLUSTER" .Values.cluster "INTERVAL" .Values.interval "RESYNC" .Values.resync
  "SECRET" .Values.secret "VERIFY_SECRET" .Values.verifySecret "VERIFY_IDENTITY" .Values.verifyIdentity
  "PROVIDER" .Values.provider "WATCH_NAMESPACES" (join "," .Values.watchNamespaces)
-}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "holdfast.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ ternary 2 1 .Values.ha }}
  # An upgrade that does not start leaves the old agent there to take the fix.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "holdfast.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "holdfast.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.extraInitContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- if .Values.ha }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/instance: {{ .Release.Name | quote }}
      {{- end }}
      # A Service named holdfast-webhook would otherwise set variables that look like flags.
      enableServiceLinks: false
      securityContext:
        # The image names its user. OpenShift gives each pod another, and refuses one that asks for its own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: agent
        image: {{ include "holdfast.image" . | quote }}
        args: [run]
        env:
        {{- range $name, $value := $flags }}
        {{- if $value }}
        {{- /* The kubelet expands $(NAME). */}}
        - {name: HOLDFAST_{{ $name }}, value: {{ replace "$" "$$" $value | toJson }}}
        {{- end }}
        {{- end }}
        {{- if .Values.webhook }}
        - {name: HOLDFAST_WEBHOOK_LISTEN, value: ":9292"}
        - {name: HOLDFAST_WEBHOOK_SECRET, value: "{{ .Release.Name }}-webhook"}
        {{- end }}
        - {name: HOLDFAST_LEADER_ELECT, value: "true"}
        - {name: HOLDFAST_LISTEN, value: ":8080"}
        - {name: HOLDFAST_CACHE_DIR, value: /cache}
        - name: HOLDFAST_NAME
          valueFrom:
            fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/instance']"}
        - {name: HOLDFAST_DEPLOYMENT, value: $(HOLDFAST_NAME)}
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        {{- if .Values.webhook }}
        - {name: webhook, containerPort: 9292}
        {{- end }}
        - {name: http, containerPort: 8080}
        startupProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 1
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          timeoutSeconds: 5
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /cache}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.extraContainers }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      volumes:
      - {name: cache, emptyDir: {}}
      {{- with .Values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
