apiVersion: v1
kind: ServiceAccount
metadata:
  name: holdfast-page
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
---
# The page holds no other right, and makes every request as the person who has logged in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: holdfast-system.holdfast-page
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
rules:
- {apiGroups: [""], resources: [users, groups], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: holdfast-system.holdfast-page
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: holdfast-system.holdfast-page}
subjects:
- {kind: ServiceAccount, name: holdfast-page, namespace: holdfast-system}
---
apiVersion: v1
kind: Service
metadata:
  name: holdfast-page
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  selector:
    app.kubernetes.io/name: holdfast-page
    app.kubernetes.io/instance: holdfast
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast-page
  namespace: holdfast-system
  labels:
    app.kubernetes.io/name: holdfast
    app.kubernetes.io/instance: holdfast
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: holdfast-page
      app.kubernetes.io/instance: holdfast
  template:
    metadata:
      labels:
        app.kubernetes.io/name: holdfast-page
        app.kubernetes.io/instance: holdfast
    spec:
      serviceAccountName: holdfast-page
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: page
        args: [serve]
        image: holdfast
        env:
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
