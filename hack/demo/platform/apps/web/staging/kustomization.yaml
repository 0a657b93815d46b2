resources: [../base]
labels:
- pairs: {environment: staging}
