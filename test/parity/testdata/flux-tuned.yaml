# What the real tool has done, written by make record-parity.
default-account:
  scenario: d85b3dabbed8
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/platform: '#1 {}'
    status: trouble
default-account-of-a-release:
  scenario: ee886510ae3d
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/platform: '#1 {}'
    status: trouble
lenient-substitution:
  scenario: 2ffe214f1313
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"one-"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/platform: '#1 {}'
    status: well
no-cross-namespace-refs:
  scenario: 81a5bf1027b7
  steps:
  - Namespace $NS: '#1 {}'
    Namespace $NS-far: '#1 {}'
    ServiceAccount $NS/platform: '#1 {}'
    status: trouble
