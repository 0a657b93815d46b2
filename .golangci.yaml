version: "2"
run:
  build-tags: [browser, corpus, node, record]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    misspell:
      ignore-rules: [misspelt]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/holdfast-gitops/holdfast]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
