apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
  namespace: holdfast-system
spec:
  template:
    spec:
      containers:
      - name: agent
        env:
        - {name: HOLDFAST_WEBHOOK_LISTEN, value: ":9292"}
        - {name: HOLDFAST_WEBHOOK_SECRET, value: holdfast-webhook}
        ports:
        - {name: webhook, containerPort: 9292}
