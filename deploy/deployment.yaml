apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  labels:
    app.kubernetes.io/name: holdfast
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast
    spec:
      serviceAccountName: holdfast
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: holdfast
        image: holdfast
        args: [run, --leader-elect, "--listen=:8080", --cache-dir=/cache]
        envFrom:
        - configMapRef:
            name: holdfast-flags
        ports:
        - name: http
          containerPort: 8080
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          initialDelaySeconds: 15
        readinessProbe:
          httpGet: {path: /readyz, port: http}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: cache
          mountPath: /cache
      volumes:
      - name: cache
        emptyDir: {}
