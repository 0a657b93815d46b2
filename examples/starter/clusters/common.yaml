apiVersion: holdfast.dev/v1
kind: Config
plans: {branches: ["*"]}
fleet: {url: "ssh://git@example.com/reports.git"}
defaults: {namespace: shop, createNamespace: true}
units:
- path: ../charts/banner
  helm: {values: {text: Welcome}}
- path: ../secrets
  decryption: {secret: holdfast-sops}
