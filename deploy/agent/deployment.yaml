apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  replicas: 1
  # An upgrade that does not start leaves the old agent there to take the fix.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
      app.kubernetes.io/instance: holdfast
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast
        app.kubernetes.io/instance: holdfast
    spec:
      serviceAccountName: holdfast
      # A Service named holdfast-webhook would otherwise set variables that look like flags.
      enableServiceLinks: false
      securityContext:
        # The image names its user. OpenShift gives each pod another, and refuses one that asks for its own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: agent
        image: holdfast
        args: [run]
        env:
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
        ports:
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
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cache, mountPath: /cache}
      volumes:
      - {name: cache, emptyDir: {}}
