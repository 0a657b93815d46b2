resources: [../base]
labels:
- pairs: {environment: production}
replicas:
- {name: web, count: 6}
