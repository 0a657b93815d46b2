# What the real tool has done, written by make record-parity.
build-options:
  scenario: 13c86dc73d50
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"inflated"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
exclusions:
  scenario: 2c31cbbd4070
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
global-project:
  scenario: 198f4ceb3c26
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/b: '#1 {"labels":{"example.com/app":"$NS-b"},"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: trouble
load-restrictor:
  scenario: 4f2f868da991
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
locked-default-project:
  scenario: 3586221c2c23
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
project-in-the-cluster:
  scenario: 9fe1374ecac1
  steps:
  - ClusterRole $NS: '#1 {"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
settings-ignore-differences:
  scenario: 3a9f1846c22d
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"colour":"red","size":1}}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"by hand"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"colour":"red","size":2}}'
    status: well
watched-namespace:
  scenario: 09f85b392144
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-watched_$NS-a"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-watched: '#1 {}'
    status: well
waves-wait-for-health:
  scenario: 8f7496b9b7bd
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/early: '#1 {"labels":{"example.com/app":"$NS-early"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"early"}},"template":{"metadata":{"labels":{"app":"early"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS/late: '#1 {"labels":{"example.com/app":"$NS-late"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/early: '#1 {"labels":{"example.com/app":"$NS-early"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"early"}},"template":{"metadata":{"labels":{"app":"early"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/late: '#1 {"labels":{"example.com/app":"$NS-late"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
