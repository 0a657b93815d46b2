# What the real tool has done, written by make record-parity.
build-options:
  scenario: 1d02785077fa
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"inflated"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
exclusions:
  scenario: d679eb5bebdd
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
global-project:
  scenario: 3b4e9efd3628
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/b: '#1 {"labels":{"example.com/app":"$NS-b"},"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: trouble
health-in-lua:
  scenario: 88dd2954ae40
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"awaits":"Ready"}}'
    status: trouble
  - ConfigMap $NS/late: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"1"},"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"labels":{"example.com/app":"$NS-a"},"spec":{"awaits":"Ready"}}'
    status: well
load-restrictor:
  scenario: eeafa8717fa3
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-a"}}'
    Namespace $NS: '#1 {}'
    status: well
locked-default-project:
  scenario: 58b1d9d536bd
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
missing-plugin:
  scenario: 2a32e836ae72
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
plugin:
  scenario: d1f8a5aca4a9
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"ARGOCD_APP_NAME":"is $NS-a","ARGOCD_APP_NAMESPACE":"is
      $NS","ARGOCD_APP_PARAMETERS":"is [{\"name\":\"a-b\",\"string\":\"one\"},{\"array\":[\"x\",\"z\"],\"name\":\"list\"},{\"map\":{\"some.key\":\"v\"},\"name\":\"map\"}]","ARGOCD_APP_PROJECT_NAME":"is
      default","ARGOCD_APP_REVISION":"is $COMMIT1[:40]","ARGOCD_APP_REVISION_SHORT":"is
      $COMMIT1[:7]","ARGOCD_APP_REVISION_SHORT_8":"is $COMMIT1[:8]","ARGOCD_APP_SOURCE_PATH":"is
      a","ARGOCD_APP_SOURCE_REPO_URL":"is $URL","ARGOCD_APP_SOURCE_TARGET_REVISION":"is
      main","ARGOCD_ENV_COLOUR":"is red in $NS-a $ ","KUBE_VERSION":"is 1.37.2","PARAM_A_B":"is
      one","PARAM_LIST_0":"is x","PARAM_LIST_1":"is z","PARAM_MAP_SOME_KEY":"is v","far":"is
      far","made":"is red in $NS-a $"},"labels":{"example.com/app":"$NS-a"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
plugin-discovery:
  scenario: 8d293f10b427
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"ARGOCD_APP_NAME":"is $NS-a","ARGOCD_APP_NAMESPACE":"is
      $NS","ARGOCD_APP_PROJECT_NAME":"is default","ARGOCD_APP_REVISION":"is $COMMIT1[:40]","ARGOCD_APP_REVISION_SHORT":"is
      $COMMIT1[:7]","ARGOCD_APP_REVISION_SHORT_8":"is $COMMIT1[:8]","ARGOCD_APP_SOURCE_PATH":"is
      a","ARGOCD_APP_SOURCE_REPO_URL":"is $URL","ARGOCD_APP_SOURCE_TARGET_REVISION":"is
      main","KUBE_VERSION":"is 1.37.2","far":"is far","made":"is"},"labels":{"example.com/app":"$NS-a"}}'
    ConfigMap $NS/b: '#1 {"data":{"ARGOCD_APP_NAME":"is $NS-b","ARGOCD_APP_NAMESPACE":"is
      $NS","ARGOCD_APP_PARAMETERS":"is null","ARGOCD_APP_PROJECT_NAME":"is default","ARGOCD_APP_REVISION":"is
      $COMMIT1[:40]","ARGOCD_APP_REVISION_SHORT":"is $COMMIT1[:7]","ARGOCD_APP_REVISION_SHORT_8":"is
      $COMMIT1[:8]","ARGOCD_APP_SOURCE_PATH":"is b","ARGOCD_APP_SOURCE_REPO_URL":"is
      $URL","ARGOCD_APP_SOURCE_TARGET_REVISION":"is main","KUBE_VERSION":"is 1.37.2","far":"is
      far","made":"is"},"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/plain: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-c"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/typed: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-d"}}'
    Namespace $NS: '#1 {}'
    status: well
project-in-the-cluster:
  scenario: 6452422a085d
  steps:
  - ClusterRole $NS: '#1 {"labels":{"example.com/app":"$NS-b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
rolling-sync:
  scenario: 958cc847d136
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/dev: '#1 {"labels":{"example.com/app":"$NS-dev"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"dev"}},"template":{"metadata":{"labels":{"app":"dev"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS/prod: '#1 {"labels":{"example.com/app":"$NS-prod"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"prod"}},"template":{"metadata":{"labels":{"app":"prod"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/dev: '#1 {"labels":{"example.com/app":"$NS-dev"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"dev"}},"template":{"metadata":{"labels":{"app":"dev"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/prod: '#1 {"labels":{"example.com/app":"$NS-prod"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"prod"}},"template":{"metadata":{"labels":{"app":"prod"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/dev: '#1 {"labels":{"example.com/app":"$NS-dev"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"dev"}},"template":{"metadata":{"labels":{"app":"dev"}},"spec":{"containers":[{"image":"web:3","name":"main"}]}}}}'
    Deployment $NS/prod: '#1 {"labels":{"example.com/app":"$NS-prod"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"prod"}},"template":{"metadata":{"labels":{"app":"prod"}},"spec":{"containers":[{"image":"web:3","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
settings-ignore-differences:
  scenario: 3231527cd03f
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
  scenario: ac224ef6cb71
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"},"labels":{"example.com/app":"$NS-watched_$NS-a"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-watched: '#1 {}'
    status: well
waves-wait-for-health:
  scenario: 4e71510251fc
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
