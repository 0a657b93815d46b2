apiVersion: v1
kind: ConfigMap
metadata:
  name: footer
  namespace: shop
data:
  text: This is not the real shop
