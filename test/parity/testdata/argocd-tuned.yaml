# What the real tool has done, written by make record-parity.
build-options:
  scenario: 63e55dbf89d8
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"inflated"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
exclusions:
  scenario: 706d5d8fa020
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
global-project:
  scenario: 869b2a8c3d6d
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Namespace $NS: '#1 {}'
    Service $NS/b: '#1 {"labels":{"example.com/app":"$NS-b"},"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: trouble
load-restrictor:
  scenario: f300b256bfcc
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
locked-default-project:
  scenario: 27c2449ffc84
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Namespace $NS: '#1 {}'
    status: trouble
project-in-the-cluster:
  scenario: bf10a2d3fcfc
  steps:
  - ClusterRole $NS: '#1 {"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Namespace $NS: '#1 {}'
    status: trouble
settings-ignore-differences:
  scenario: 4b0c97471678
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"colour":"red","size":1}}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"by hand"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"colour":"red","size":2}}'
    status: well
watched-namespace:
  scenario: 94999a0f105b
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-watched_$NS-a"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-watched: '#1 {"labels":{"example.com/app":"$NS-root"}}'
    status: well
waves-wait-for-health:
  scenario: 605b3511cf63
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Deployment $NS/early: '#1 {"labels":{"example.com/app":"$NS-early"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"early"}},"template":{"metadata":{"labels":{"app":"early"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS/late: '#1 {"labels":{"example.com/app":"$NS-late"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-root"}}'
    Deployment $NS/early: '#1 {"labels":{"example.com/app":"$NS-early"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"early"}},"template":{"metadata":{"labels":{"app":"early"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/late: '#1 {"labels":{"example.com/app":"$NS-late"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
