# What the real tool has done, written by make record-parity.
automated:
  scenario: 34da8bf3a058
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
automation-is-disabled:
  scenario: 7c1fdd1f5c21
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
branch-like-a-range:
  scenario: 68075332d79f
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"is v1.1.0"}}'
    Namespace $NS: '#1 {}'
    status: well
build-environment:
  scenario: 2c6069ff8626
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"$NS-a $NS chart main $ \",\"b\":\"$COMMIT1[:40]
      $COMMIT1[:7] $COMMIT1[:8]\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"$NS-a $NS chart main $ \",\"b\":\"$COMMIT2[:40]
      $COMMIT2[:7] $COMMIT2[:8]\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
chart:
  scenario: 906a6331561e
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"two\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-options:
  scenario: ac9efe5a4c2a
  steps:
  - ConfigMap $NS/named: '#1 {"data":{"release":"elsewhere 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/seen: '#1 {"data":{"k":"v1.29.3 true 0"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-values:
  scenario: ea4a3fc13690
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string big=float64 c=string comma=string count=int64 dotted.key=bool file=string
      list=slice nested=map text=string ","values":"{\"a\":\"one\",\"b\":\"two\",\"big\":10000000,\"c\":\"object\",\"comma\":\"a,b\",\"count\":3,\"dotted.key\":true,\"file\":\"from
      a file\",\"list\":[\"a\",\"b\"],\"nested\":{\"z\":2},\"text\":\"3\"}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
cluster-generator:
  scenario: 3d5441274ef5
  steps:
  - ConfigMap $NS/$NS-in-cluster: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"https://kubernetes.default.svc of in-cluster\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
crd-leaves-git:
  scenario: 82d2a5b2292f
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
create-namespace:
  scenario: 6cbfb37cb50a
  steps:
  - ConfigMap $NS-made/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-made: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-made: '#1 {}'
    status: well
destination:
  scenario: fb4a26dd684d
  steps:
  - ClusterRole $NS: '#1 {}'
    ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
directory:
  scenario: 7b4143f2a1de
  steps:
  - ConfigMap $NS/json: '#1 {"data":null}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
directory-generator:
  scenario: d11605ac4fa1
  steps:
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"envs/dev dev envs\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod-eu: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"envs/Prod_EU Prod_EU envs\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/$NS-new: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"envs/new new envs\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod-eu: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"envs/Prod_EU Prod_EU envs\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
directory-options:
  scenario: db2c8014d103
  steps:
  - ConfigMap $NS/deep: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
empty-default-project:
  scenario: 9bc27514cf24
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
field-in-another-case:
  scenario: 63309ec49223
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
file-generator:
  scenario: e067898a2ae0
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1 envs/dev config.yaml DEV\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"2 envs/Prod_EU config.json PROD_EU\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-c: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"3 envs/old config.yaml OLD\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
file-generator-without-templates:
  scenario: 7339df3650a7
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1 config.yaml\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-c: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"3 config.yaml\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
folder-is-gone:
  scenario: 97caaa1f988e
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
forced-labels:
  scenario: c207e8c3fcc8
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"annotations":{"note":"shop"},"data":{"k":"1"},"labels":{"team":"shop"}}'
    Deployment $NS/web: '#1 {"annotations":{"note":"shop"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web","team":"shop"}},"template":{"metadata":{"annotations":{"note":"shop"},"labels":{"app":"web","team":"shop"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
generated-1:
  scenario: e5337c9fae48
  steps:
  - ConfigMap $NS-d0/pre-made-post-bbd6m56k95: '#1 {"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d0/pre-part-post: '#1 {"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d0/pre-x-post: '#1 {"data":{"k":"${a:=none}"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d1/made-post-f8tb2fdcgg: '#1 {"annotations":{"note":"of $NS-d1"},"data":{"k":"1","patched":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d1/part-post: '#1 {"annotations":{"note":"of $NS-d1"},"data":{"k":"1","patched":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d1/x-post: '#1 {"annotations":{"note":"of $NS-d1"},"data":{"k":"${a:=none}","patched":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d2/named: '#1 {"data":{"release":"$NS-d2 1.0.0 1 false","types":"a=string
      b=string big=float64 c=slice flag=bool list=slice nested=map ","values":"{\"a\":\"two\\nlines\",\"b\":\"default\",\"big\":12345678901,\"c\":[1,2],\"flag\":false,\"list\":[],\"nested\":{\"deep\":{\"er\":1000},\"more\":{},\"x\":\"text\",\"z\":2}}"}}'
    ConfigMap $NS-d3/made-own-bbd6m56k95: '#1 {"annotations":{"note":"of $NS-d3"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d3/part-own: '#1 {"annotations":{"note":"of $NS-d3"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d3/x-own: '#1 {"annotations":{"note":"of $NS-d3"},"data":{"k":"${a:=none}"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d5/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d5/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d6/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d7/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d7/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d8/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d8/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d9/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS/given: '#1 {"data":{"a":"map","b":"007","flag":"true","list":"{1,two}","quoted":"''1''","values.yaml":"{a:
      map, nested: {z: map}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS-d0/pre-web-post: '#1 {"labels":{"team":"shop","tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d1/web-post: '#1 {"annotations":{"note":"of $NS-d1"},"labels":{"tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"annotations":{"note":"of
      $NS-d1"},"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d2/named: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d3/web-own: '#1 {"annotations":{"note":"of $NS-d3"},"labels":{"team":"shop","tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"annotations":{"note":"of
      $NS-d3"},"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d6/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d7/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d8/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-d0: '#1 {}'
    Namespace $NS-d1: '#1 {}'
    Namespace $NS-d2: '#1 {}'
    Namespace $NS-d3: '#1 {}'
    Namespace $NS-d4: '#1 {}'
    Namespace $NS-d5: '#1 {}'
    Namespace $NS-d6: '#1 {}'
    Namespace $NS-d7: '#1 {}'
    Namespace $NS-d8: '#1 {}'
    Namespace $NS-d9: '#1 {}'
    status: well
generated-2:
  scenario: 44729b589d6a
  steps:
  - ConfigMap $NS-d0/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d1/made-own-f8tb2fdcgg: '#1 {"annotations":{"note":"of $ARGOCD_APP_NAME"},"data":{"k":"1","patched":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d1/x-own: '#1 {"annotations":{"note":"of $ARGOCD_APP_NAME"},"data":{"patched":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d2/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d3/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d3/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d4/named: '#1 {"data":{"release":"$NS-d4 1.0.0 1 false","types":"a=string
      b=string big=float64 file=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"big\":12345678901,\"file\":\"two\\nlines\",\"nested\":{\"more\":{},\"x\":\"text\",\"z\":2}}"}}'
    ConfigMap $NS-d5/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d6/named: '#1 {"data":{"release":"$NS-d6 1.0.0 1 false","types":"a=string
      b=string c=slice file=string nested=map ","values":"{\"a\":\"one\",\"b\":\"default\",\"c\":[1,2],\"file\":\"two\\nlines\",\"nested\":{\"z\":2}}"}}'
    ConfigMap $NS-d7/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d8/named: '#1 {"data":{"release":"$NS-d8 1.0.0 1 false","types":"a=slice
      b=string list=slice nested=map ","values":"{\"a\":[\"a\",1],\"b\":\"default\",\"list\":[null,{\"k\":\"a=b\"}],\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS-d9/pre-made-own-bbd6m56k95: '#1 {"annotations":{"note":"of $NS-d9"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d9/pre-part-own: '#1 {"annotations":{"note":"of $NS-d9"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d9/pre-x-own: '#1 {"annotations":{"note":"of $NS-d9"},"data":{"k":"${a:=none}"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS/given: '#1 {"data":{"a":"map","b":"007","flag":"true","list":"{1,two}","quoted":"''1''","values.yaml":"{a:
      map, nested: {z: map}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS-d1/web-own: '#1 {"annotations":{"note":"of $ARGOCD_APP_NAME"},"labels":{"tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"annotations":{"note":"of
      $ARGOCD_APP_NAME"},"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d2/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d4/named: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d5/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d6/named: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d8/named: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d9/pre-web-own: '#1 {"annotations":{"note":"of $NS-d9"},"labels":{"team":"shop","tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web","team":"shop"}},"template":{"metadata":{"annotations":{"note":"of
      $NS-d9"},"labels":{"app":"web","team":"shop"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-d0: '#1 {}'
    Namespace $NS-d1: '#1 {}'
    Namespace $NS-d2: '#1 {}'
    Namespace $NS-d3: '#1 {}'
    Namespace $NS-d4: '#1 {}'
    Namespace $NS-d5: '#1 {}'
    Namespace $NS-d6: '#1 {}'
    Namespace $NS-d7: '#1 {}'
    Namespace $NS-d8: '#1 {}'
    Namespace $NS-d9: '#1 {}'
    status: well
generator-selector:
  scenario: 230cd3075ac8
  steps:
  - ConfigMap $NS/$NS-prod: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"large\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
hooks-of-a-chart:
  scenario: e6a814f5dd5e
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/after: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Job $NS/before: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered after
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"two"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/after: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Job $NS/before: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered after before ordered after
    status: well
ignore-differences:
  scenario: f90d78294af9
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"items":[{"name":"a","size":1},{"name":"b","size":1}]}}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"by hand"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"items":[{"name":"a","size":2},{"name":"b","size":1}]}}'
    status: well
ignored-field-changes-in-git:
  scenario: 366c725a56cf
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":3,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":2,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:3","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
jsonnet-error:
  scenario: 3470132ff7a0
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
jsonnet-options:
  scenario: 4488450794d4
  steps:
  - ConfigMap $NS/one: '#1 {"data":{"k":"is $NS-a and far"}}'
    ConfigMap $NS/p: '#1 {"data":{"k":"is 3"}}'
    ConfigMap $NS/q: '#1 {"data":{"k":"is 3"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
kustomize-has-no-helm:
  scenario: f2d95422bd05
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
kustomize-metadata:
  scenario: fbdfc4e6d74b
  steps:
  - ConfigMap $NS/own-x: '#1 {"annotations":{"project":"default"},"data":{"k":"1"},"labels":{"of":"$NS-a","team":"shop"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/own-web: '#1 {"annotations":{"project":"default"},"labels":{"of":"$NS-a","team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"annotations":{"project":"default"},"labels":{"app":"web","of":"$NS-a","team":"shop"}},"spec":{"containers":[{"image":"example.com/web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
kustomize-options:
  scenario: ebde92b3bbe7
  steps:
  - ConfigMap $NS/pre-part-post: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/pre-x-post: '#1 {"data":{"k":"1","patched":"yes"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/pre-web-post: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
kustomize-stays-in-its-folder:
  scenario: 59217cb0f34f
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
linked-file:
  scenario: b9ca61fab8b2
  steps:
  - ConfigMap $NS/linked: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
list-generator:
  scenario: 408632dad0f3
  steps:
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"small {{unknown}}\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"large {{unknown}}\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"small\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
manual:
  scenario: 6d34dc9b6548
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"by hand"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
matrix-generator:
  scenario: b8b5ec92b830
  steps:
  - ConfigMap $NS/$NS-dev-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-old-c: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"3\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
merge-generator:
  scenario: 4e14f2826446
  steps:
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"small\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"huge\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
missing-key:
  scenario: 47f82a214ac2
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
missing-project:
  scenario: 85795a905028
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
missing-value-file:
  scenario: 79e6ac6a7498
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
namespace-metadata:
  scenario: 0acc6b56ac6c
  steps:
  - ConfigMap $NS-made/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-made: '#1 {"annotations":{"argocd.argoproj.io/sync-options":"ServerSideApply=true","note":"hello"},"labels":{"team":"shop"}}'
    status: well
nothing-is-left:
  scenario: 7b7071d83dd7
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
object-options:
  scenario: 37c775ec87fd
  steps:
  - ConfigMap $NS/kept: '#1 {"annotations":{"argocd.argoproj.io/sync-options":"Prune=false"},"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"one"}},"template":{"metadata":{"labels":{"app":"one"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/kept: '#1 {"annotations":{"argocd.argoproj.io/sync-options":"Prune=false"},"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#2 {"annotations":{"argocd.argoproj.io/sync-options":"Force=true,Replace=true"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"two"}},"template":{"metadata":{"labels":{"app":"two"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
order-of-images:
  scenario: 8d80e3c6a308
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
packaged-chart:
  scenario: 436f8c30307e
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.2.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"from git\",\"b\":\"at 1.2.0\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
parameter-files:
  scenario: d5c0db5371e4
  steps:
  - ConfigMap $NS/all-x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/all-web: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:3","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
placeholder:
  scenario: 12a04840093a
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/db: '#1 {"data":{"password":"PHBhdGg6a3YvZGF0YS9kYiNwYXNzd29yZD4="}}'
    status: well
preserved-resources:
  scenario: 6d3fc784f0f8
  steps:
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-prod: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
project-accounts:
  scenario: 65a3c50675f2
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/team: '#1 {}'
    status: well
project-destinations:
  scenario: 667af43add33
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-far: '#1 {}'
    status: trouble
project-kinds:
  scenario: 90c206e651fc
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
project-repositories:
  scenario: c8274f8867d4
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
prune-in-another-case:
  scenario: 70ccf79c2f4f
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
removal:
  scenario: 3c9d06a0b926
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/kept: '#1 {"annotations":{"argocd.argoproj.io/sync-options":"Delete=false"},"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/kept: '#1 {"annotations":{"argocd.argoproj.io/sync-options":"Delete=false"},"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
respect-ignore-differences:
  scenario: 5ac74c10cc02
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
retry:
  scenario: 9ac499c6ef10
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
retry-after-a-late-hook:
  scenario: 475cd90a78bb
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Job $NS/after: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Job $NS/before: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before after before after
    status: well
retry-by-default:
  scenario: 2911325776cb
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
revision-of-a-tag:
  scenario: b625ce31f3cd
  steps:
  - ConfigMap $NS/$NS-a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"at $COMMIT2[:40]\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
self-heal:
  scenario: d183b5adbe9b
  steps:
  - ConfigMap $NS/added: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
several-sources:
  scenario: df3d6bb26158
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/both: '#1 {"data":{"k":"b"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
short-hash:
  scenario: 939e73af5f62
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"is v2"}}'
    Namespace $NS: '#1 {}'
    status: well
skip-reconcile:
  scenario: 962cef9b3e58
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
sync-fails:
  scenario: 449d2340d3c8
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#1 {"containers":[{"image":"fails","name":"main"}]}'
    Job $NS/failed: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before failed
    status: trouble
sync-hooks:
  scenario: c02ce4a7fd9c
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered after
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered after before ordered after
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Job $NS/before: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered after before ordered after
    status: well
sync-windows:
  scenario: e0c0fa03fe03
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
template-patch:
  scenario: 4c55503eba00
  steps:
  - ConfigMap $NS/$NS-dev: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"Small a-b none\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/patched: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"Large a-b none\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
twice-declared:
  scenario: fb68a7f16c2b
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"last"}}'
    Namespace $NS: '#1 {}'
    status: well
unknown-field-of-an-object:
  scenario: 744e1a6af9c8
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/web: '#1 {"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: well
unwatched-namespace:
  scenario: 3f609d3ed8f5
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
version-ranges:
  scenario: e0a722e75dbb
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"is 1.3"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"is 2027.01.02"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"is v1.0.0"}}'
    Namespace $NS: '#1 {}'
    status: well
waves:
  scenario: 97f72d7e0025
  steps:
  - ConfigMap $NS/ordered-first: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"-1"},"data":{"k":"1"}}'
    ConfigMap $NS/ordered-middle: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/ill: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"1"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    order: ordered-first ordered-middle
    status: trouble
waves-do-not-wait:
  scenario: 1e6cdf0e8eec
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Deployment $NS/early: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"early"}},"template":{"metadata":{"labels":{"app":"early"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/late: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
without-prune:
  scenario: 22f50fb74f48
  steps:
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
without-self-heal:
  scenario: e553df497add
  steps:
  - ConfigMap $NS/added: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/deleted: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"by hand"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
words-in-an-application:
  scenario: ac21822df7e1
  steps:
  - ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"1"}}'
    ConfigMap $NS/flux-skip: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"},"data":{"k":"1"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"1"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"2"}}'
    ConfigMap $NS/flux-skip: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"},"data":{"k":"2"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"2"}}'
    ConfigMap $NS/root: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"2"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
