# What the real tool has done, written by make record-parity.
account:
  scenario: b7b77cc40374
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/team: '#1 {}'
    status: trouble
artifact-generator:
  scenario: 3216df16b444
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"prod"}}'
    Namespace $NS: '#1 {}'
    status: well
build-metadata:
  scenario: b5b96a431add
  steps:
  - ConfigMap $NS/own-x: '#1 {"annotations":{"config.kubernetes.io/origin":"path:
      all.yaml\n"},"data":{"k":"1"}}'
    Deployment $NS/own-web: '#1 {"annotations":{"config.kubernetes.io/origin":"path:
      all.yaml\n"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
calendar-tags:
  scenario: ecaa29f9ca63
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"is 2027.01.02"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-changes-without-its-version:
  scenario: 34c39dde3a2f
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-follows-each-revision:
  scenario: 2911be4d2ec3
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-in-a-registry:
  scenario: 16d05a8653ef
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.1.0+$DIGEST 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.1.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-name-changes:
  scenario: 96de78cabab8
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"old"}},"template":{"metadata":{"labels":{"app":"old"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#2 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"new"}},"template":{"metadata":{"labels":{"app":"new"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
chart-repository:
  scenario: 338458b1ee06
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/b: '#1 {"data":{"release":"$NS 2.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/login: '#1 {"data":{"password":"cA==","username":"dQ=="}}'
    status: well
common-metadata:
  scenario: 7177de702ce8
  steps:
  - Deployment $NS/web: '#1 {"annotations":{"note":"hello"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-created:
  scenario: 660712c8408a
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 2.0.0 2 true","types":"a=string b=string
      nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-replaced:
  scenario: 39931e2a7ef2
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 2.0.0 2 true","types":"a=string b=string
      nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
  - CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-skipped:
  scenario: 5cf91d2bc9b7
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
decryption:
  scenario: 62ca8f5da7bb
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"a.agekey":"QUdFLVNFQ1JFVC1LRVktMTNWNjJUUldLWlZUSDBMTFY3S0FZNDJOWU5LS1ZLM1JOUEhMTFJLNkFVUDgzSjVZU1c2NFNSS1hGNFE="}}'
    Secret $NS/sealed: '#1 {"data":{"k":"aHVudGVyMg=="}}'
    status: well
default-branch-is-master:
  scenario: 33ea96c867be
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
default-exclusions:
  scenario: affdf3e99f37
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
delete-hook:
  scenario: 1c1c0db124b2
  steps:
  - ConfigMap $NS/kept: '#1 {"annotations":{"helm.sh/resource-policy":"keep"},"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/kept: '#1 {"annotations":{"helm.sh/resource-policy":"keep"},"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    order: last
    status: well
deletion-policy:
  scenario: 57171f5c384d
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
depends-on:
  scenario: 5e46e3c5246a
  steps:
  - ConfigMap $NS/ordered-a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/ordered-b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    order: ordered-b ordered-a
    status: trouble
disabled-hooks:
  scenario: 59c9a088f95f
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Namespace $NS: '#1 {}'
    order: ordered
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"two"}}'
    Job $NS/before: '#1 {"containers":[{"image":"default","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: ordered before ordered
    status: well
disabled-wait:
  scenario: "948230783123"
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
drift:
  scenario: f549e92d7759
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
drift-detection:
  scenario: 2cb7a34f8c2b
  steps:
  - ConfigMap $NS/added: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"default"}}'
    ConfigMap $NS/deleted: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/ignored: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"default"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/ignored: '#1 {"data":{"k":"by hand"}}'
    Namespace $NS: '#1 {}'
    status: well
failed-hook:
  scenario: 87bed7c06a90
  steps:
  - Job $NS/before: '#1 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before
    status: trouble
failed-install-is-uninstalled:
  scenario: 612ef1617515
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
force:
  scenario: c7d2d551df7a
  steps:
  - Deployment $NS/a: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"one"}},"template":{"metadata":{"labels":{"app":"one"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Deployment $NS/b: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"one"}},"template":{"metadata":{"labels":{"app":"one"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/a: '#2 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"two"}},"template":{"metadata":{"labels":{"app":"two"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Deployment $NS/b: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"one"}},"template":{"metadata":{"labels":{"app":"one"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
generated-1:
  scenario: 55c848c07943
  steps:
  - ConfigMap $NS-d0/$NS-d0-d0: '#1 {"annotations":{"note":"a: b"},"data":{"release":"$NS-d0
      1.0.0 1 false","types":"a=string b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS-d1/why: '#1 {"data":{"k":"on"}}'
    ConfigMap $NS-d1/x: '#1 {"data":{"j":"x${b:-}x","k":"${a:=none}"}}'
    ConfigMap $NS-d2/part-post: '#1 {"data":{"k":"1","patched":"yes"}}'
    ConfigMap $NS-d2/x-post: '#1 {"data":{"k":"${a:=none}","patched":"yes"}}'
    ConfigMap $NS-d3/d3: '#1 {"data":{"release":"$NS-d3 1.0.0 1 false","types":"a=string
      b=string dotted.key=string nested=map ","values":"{\"a\":\"1\",\"b\":\"default\",\"dotted.key\":\"007\",\"nested\":{\"x\":1,\"z\":\"map\"}}"}}'
    ConfigMap $NS-d4/$NS-d4-d4: '#1 {"annotations":{"note":"a: b"},"data":{"patched":"a
      b","release":"$NS-d4 1.0.0 1 false","types":"a=string b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS-d5/made-own-bbd6m56k95: '#1 {"data":{"k":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d5/x-own: '#1 {"data":{"k":"two words"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d6/pre-made-own-bbd6m56k95: '#1 {"annotations":{"note":"a: b"},"data":{"k":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d6/pre-x-own: '#1 {"annotations":{"note":"a: b"},"data":{"k":"${a:=none}"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d7/d7: '#1 {"data":{"release":"$NS-d7 1.0.0 1 false","types":"a=bool
      b=string big=float64 nested=map ","values":"{\"a\":true,\"b\":\"default\",\"big\":12345678901,\"nested\":{\"more\":{},\"x\":\"text\",\"z\":2}}"}}'
    ConfigMap $NS-d8/pre-made-post-bbd6m56k95: '#1 {"annotations":{"note":"a: b"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d8/pre-part-post: '#1 {"annotations":{"note":"a: b"},"data":{"k":"1"},"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d8/pre-x-post: '#1 {"annotations":{"note":"a: b"},"data":null,"labels":{"team":"shop","tier":"own"}}'
    ConfigMap $NS-d9/d9: '#1 {"annotations":{"note":"a: b"},"data":{"release":"$NS-d9
      1.0.0 1 false","types":"a=string b=string dotted.key=string nested=map ","values":"{\"a\":\"map\",\"b\":\"default\",\"dotted.key\":\"007\",\"nested\":{\"x\":1,\"z\":\"map\"}}"}}'
    ConfigMap $NS/given: '#1 {"data":{"a":"map","b":"007","flag":"true","list":"{1,two}","quoted":"''1''","values.yaml":"{a:
      map, nested: {z: map}}"}}'
    Deployment $NS-d0/$NS-d0-d0: '#1 {"annotations":{"note":"a: b"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d1/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d2/web-post: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d3/d3: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d4/$NS-d4-d4: '#1 {"annotations":{"note":"a: b"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d5/web-own: '#1 {"labels":{"tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d6/pre-web-own: '#1 {"annotations":{"note":"a: b"},"labels":{"tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d7/d7: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d8/pre-web-post: '#1 {"annotations":{"note":"a: b"},"labels":{"team":"shop","tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d9/d9: '#1 {"annotations":{"note":"a: b"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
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
  scenario: 1735a77f7d04
  steps:
  - ConfigMap $NS-d0/$NS-d0-d0: '#1 {"annotations":{"note":"a: b"},"data":{"patched":"yes","release":"$NS-d0
      1.0.0 1 false","types":"a=string b=string big=float64 dotted.key=string nested=map
      ","values":"{\"a\":\"map\",\"b\":\"default\",\"big\":12345678901,\"dotted.key\":\"007\",\"nested\":{\"x\":1,\"z\":\"map\"}}"},"labels":{"team":"shop"}}'
    ConfigMap $NS-d1/pre-made-post-bbd6m56k95: '#1 {"data":{"k":"1"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d1/pre-x-post: '#1 {"data":{"k":"${a:=none}"},"labels":{"tier":"own"}}'
    ConfigMap $NS-d2/part-post: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS-d2/x-post: '#1 {"data":{"k":"${a:=none}"}}'
    ConfigMap $NS-d3/why: '#1 {"annotations":{"note":"a: b"},"data":{"k":"on"},"labels":{"tier":"1"}}'
    ConfigMap $NS-d3/x: '#1 {"annotations":{"note":"a: b"},"data":{"j":"x${b:-}x","k":"${a:=none}"},"labels":{"tier":"1"}}'
    ConfigMap $NS-d4/d4: '#1 {"data":{"release":"$NS-d4 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS-d5/$NS-d5-d5: '#1 {"data":{"release":"$NS-d5 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"},"labels":{"tier":"1"}}'
    ConfigMap $NS-d6/d6: '#1 {"data":{"release":"$NS-d6 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":[1,\"two\"]}}"},"labels":{"team":"shop"}}'
    ConfigMap $NS-d7/d7: '#1 {"annotations":{"note":"a: b"},"data":{"release":"$NS-d7
      1.0.0 1 false","types":"a=slice b=string nested=map ","values":"{\"a\":[1,{\"k\":\"v\"}],\"b\":\"default\",\"nested\":{\"more\":{},\"x\":1,\"z\":\"map\"}}"}}'
    ConfigMap $NS-d8/$NS-d8-d8: '#1 {"data":{"release":"$NS-d8 1.0.0 1 false","types":"a=slice
      b=string nested=map ","values":"{\"a\":[1,{\"k\":\"v\"}],\"b\":\"default\",\"nested\":{\"more\":{},\"x\":0,\"z\":2}}"},"labels":{"team":"shop"}}'
    ConfigMap $NS-d9/d9: '#1 {"data":{"release":"$NS-d9 1.0.0 1 false","types":"a=string
      b=string dotted.key=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"dotted.key\":\"007\",\"nested\":{\"x\":1,\"z\":true}}"}}'
    ConfigMap $NS/given: '#1 {"data":{"a":"map","b":"007","flag":"true","list":"{1,two}","quoted":"''1''","values.yaml":"{a:
      map, nested: {z: map}}"}}'
    Deployment $NS-d0/$NS-d0-d0: '#1 {"annotations":{"note":"a: b"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d1/pre-web-post: '#1 {"labels":{"tier":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:5","name":"main"}]}}}}'
    Deployment $NS-d2/web-post: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d3/web: '#1 {"annotations":{"note":"a: b"},"labels":{"team":"own","tier":"1"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d4/d4: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d5/$NS-d5-d5: '#1 {"labels":{"tier":"1"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d6/d6: '#1 {"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d7/d7: '#1 {"annotations":{"note":"a: b"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d8/$NS-d8-d8: '#1 {"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
    Deployment $NS-d9/d9: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web:1","name":"main"}]}}}}'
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
generated-names:
  scenario: e3eec4e08abf
  steps:
  - ConfigMap $NS/x-k5htd2dt66: '#1 {"annotations":{"config.kubernetes.io/origin":"configuredIn:
      kustomization.yaml\nconfiguredBy:\n  apiVersion: builtin\n  kind: ConfigMapGenerator\n"},"data":{"k":"one"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/s-98cgc4bt9b: '#1 {"annotations":{"config.kubernetes.io/origin":"configuredIn:
      kustomization.yaml\nconfiguredBy:\n  apiVersion: builtin\n  kind: SecretGenerator\n"},"data":{"k":"JHt2fQ=="}}'
    status: well
  - ConfigMap $NS/x-f7cbh6d2dk: '#1 {"annotations":{"config.kubernetes.io/origin":"configuredIn:
      kustomization.yaml\nconfiguredBy:\n  apiVersion: builtin\n  kind: ConfigMapGenerator\n"},"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
git-refs:
  scenario: 07dacc4baed3
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v1.0.0"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v1.0.0"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v2.0.0"}}'
    Namespace $NS: '#1 {}'
    status: well
health-check-of-a-release:
  scenario: b53c69d3e9b7
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Deployment $NS/fine: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Deployment $NS/ill: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
health-checks:
  scenario: d301ad7c405a
  steps:
  - ConfigMap $NS/db: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/pools: '#1 {"data":{"k":"1"}}'
    Deployment $NS/base: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    Service $NS/public: '#1 {"spec":{"ports":[{"port":80}],"type":"LoadBalancer"}}'
    status: trouble
  - ConfigMap $NS/app: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/db: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/pools: '#1 {"data":{"k":"1"}}'
    Deployment $NS/base: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Deployment $NS/operated: '#1 {"labels":{"app":"operated"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"operated"}},"template":{"metadata":{"labels":{"app":"operated"}},"spec":{"containers":[{"image":"web","name":"web"}]}}}}'
    Namespace $NS: '#1 {}'
    Service $NS/public: '#1 {"spec":{"ports":[{"port":80}],"type":"LoadBalancer"}}'
    status: well
health-expressions:
  scenario: 5126cff7fbb7
  steps:
  - Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"size":1}}'
    status: trouble
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"size":2}}'
    status: trouble
helm-chart:
  scenario: fd8530ae0007
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.1 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
hooks:
  scenario: c3e3cb9cf85b
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Job $NS/installed: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: earliest before ordered installed
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"two"}}'
    Job $NS/before: '#2 {"containers":[{"image":"ok","name":"main"}]}'
    Job $NS/installed: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Job $NS/upgraded: '#1 {"containers":[{"image":"ok","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: earliest before ordered installed before ordered upgraded
    status: well
ignore:
  scenario: 61ebb6ecf68f
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"by hand"}}'
    Namespace $NS: '#1 {}'
    status: well
ignored-field-changes-in-git:
  scenario: 334e04c39572
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1","more":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
install-is-retried:
  scenario: 1d2f412d1969
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
link-in-a-kustomization:
  scenario: 209bd8ea95ae
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
links:
  scenario: df2834bbf7bb
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
load-balancer-leaves-git:
  scenario: 6ba537f89d77
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/public: '#1 {"spec":{"ports":[{"port":80}],"type":"LoadBalancer"}}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
marks-against-pruning:
  scenario: 45105eeba721
  steps:
  - ConfigMap $NS/flux: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/prune":"disabled"},"data":{"k":"1"}}'
    ConfigMap $NS/helm: '#1 {"annotations":{"helm.sh/resource-policy":"keep"},"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/flux: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/prune":"disabled"},"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
missing-component:
  scenario: 0007a992efa6
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
missing-path:
  scenario: 180dcadd5dd8
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
missing-values:
  scenario: bcb458402a41
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
missing-variable:
  scenario: da5ff9d352ea
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"db://one/shop"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"db://one/shop"}}'
    Namespace $NS: '#1 {}'
    status: trouble
move:
  scenario: c4e064edfddb
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
  - ConfigMap $NS/why: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
nested:
  scenario: 16925e0bf833
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"outer-inner"}}'
    Namespace $NS: '#1 {}'
    status: well
  - Namespace $NS: '#1 {}'
    status: well
no-namespace:
  scenario: 716485d8e7ce
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
no-prune:
  scenario: 5e50302069f1
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
no-rollback:
  scenario: 92fc2604eab1
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
no-variables:
  scenario: 7c80310cb20a
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"${unset}"}}'
    Namespace $NS: '#1 {}'
    status: well
overlay:
  scenario: adb891ae728a
  steps:
  - ConfigMap $NS/pre-part-post: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/pre-x-post: '#1 {"data":{"k":"1","patched":"yes"}}'
    Deployment $NS/pre-web-post: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
packaged-chart-in-git:
  scenario: 66305121ca2f
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.3 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
post-renderers:
  scenario: 1b3818c0e726
  steps:
  - Deployment $NS/web: '#1 {"annotations":{"a":"1"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"mirror/web:2","name":"main"}]}}}}'
    Job $NS/hook: '#1 {"containers":[{"image":"mirror/web:2","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: hook
    status: well
private-dependency:
  scenario: 5ba565d57aac
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.0 1 false","types":"a=string
      b=string global=map nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"global\":{},\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/login: '#1 {"data":{"password":"cA==","username":"dQ=="}}'
    status: well
prune:
  scenario: 6ae3bec5344e
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - Namespace $NS: '#1 {}'
    status: well
ready-expression:
  scenario: eafdb9ecc557
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"},"labels":{"v":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
release:
  scenario: 885c3cda2558
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=float64
      b=string nested=map ","values":"{\"a\":1,\"b\":\"default\",\"nested\":{\"more\":[1.5,10000000],\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 2 true","types":"a=string b=string
      nested=map ","values":"{\"a\":\"two\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - Namespace $NS: '#1 {}'
    status: well
release-depends-on:
  scenario: 980a22c42c2d
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
release-is-suspended:
  scenario: 60487e68d3e3
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
release-names:
  scenario: 770415a5c5f2
  steps:
  - ConfigMap $NS-made/$NS-made-a: '#1 {"data":{"release":"$NS-made 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/$NS-a-name-that-is-so-long-that--d796394d497a: '#1 {"data":{"release":"$NS
      1.0.0 1 false","types":"a=string b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/named: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Namespace $NS-made: '#1 {"labels":{"name":"$NS-made"}}'
    status: well
release-with-its-own-account:
  scenario: c25c836f2823
  steps:
  - ConfigMap $NS/shop: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/helm: '#1 {}'
    ServiceAccount $NS/team: '#1 {}'
    status: well
retries-run-out:
  scenario: be7bde8ea6f8
  steps:
  - Job $NS/before: '#3 {"containers":[{"image":"fails","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before before
    status: trouble
retry-on-failure:
  scenario: 6012fa6f424e
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
rollback:
  scenario: ecf3e24dc28c
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
scanned-folder:
  scenario: 2b5dc98065b0
  steps:
  - ConfigMap $NS/hidden: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z-built: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
schema:
  scenario: dbf95fdfe6c9
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: trouble
shared-object:
  scenario: 5d465f41ad87
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/shared: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/shared: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: trouble
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
source-ignore:
  scenario: a6a988a7347e
  steps:
  - ConfigMap $NS/kept: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
substitution:
  scenario: d2b7561de57d
  steps:
  - ConfigMap $NS/vars: '#1 {"data":{"a":"lost","b":"map","c":"lost"}}'
    ConfigMap $NS/verbatim: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/substitute":"disabled"},"data":{"k":"${a}"}}'
    ConfigMap $NS/x: '#1 {"data":{"bare":"$a","cut":"in","escaped":"${a}","fallback":"d","plain":"inline-map-secret","upper":"INLINE"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/vars: '#1 {"data":{"c":"c2VjcmV0"}}'
    Widget $NS/typed: '#1 {"spec":{"size":3}}'
    status: well
suspend:
  scenario: 20a94ba600dc
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
suspended-chart-repository:
  scenario: 4c06b8747cc4
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
suspended-source:
  scenario: 153df77c7678
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"is v1"}}'
    Namespace $NS: '#1 {}'
    status: well
target-namespace:
  scenario: 5781bc7e395e
  steps:
  - ClusterRole $NS: '#1 {}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
unknown-fields:
  scenario: 2351173128c0
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/web: '#1 {"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: well
unsigned-charts:
  scenario: 48ea9bf7e93b
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"cosign.pub":"LS0tLS1CRUdJTiBQVUJMSUMgS0VZLS0tLS0KTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFZEhteHNYeDVxVVo5RnJyWTIyVTU3MXVXMmtSZwpuUm5rUkt2UUtLU1hJT0RIK0lFT3NmNmJURGFlNFNxQkNRVE9HY2VjTnhjcjZqT2FnbFYya0lKanJRPT0KLS0tLS1FTkQgUFVCTElDIEtFWS0tLS0tCg=="}}'
    status: trouble
unsigned-commit:
  scenario: 40e9f567f54e
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"a.asc":"bm9uZQ=="}}'
    status: trouble
upgrade-is-retried:
  scenario: 46b0d090a5fd
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#1 {"containers":[{"image":"default","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered
    status: well
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"two"}}'
    Job $NS/before: '#3 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before ordered before before ordered
    status: well
upgrade-undoes-drift:
  scenario: 70f60af4b72b
  steps:
  - ConfigMap $NS/added: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"default"}}'
    ConfigMap $NS/deleted: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"default"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"by hand"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/added: '#1 {"data":{"added":"by hand","k":"1"}}'
    ConfigMap $NS/changed: '#1 {"data":{"k":"two"}}'
    ConfigMap $NS/deleted: '#2 {"data":{"k":"1"}}'
    ConfigMap $NS/edited: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
values-files:
  scenario: e54f575ae5ea
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"{\"a\":\"prod\",\"c\":\"more\"}"}}'
    Namespace $NS: '#1 {}'
    status: well
values-from:
  scenario: 73779b272ac8
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string count=int64 list=slice nested=map text=string ","values":"{\"a\":\"inline\",\"b\":\"secret\",\"count\":3,\"list\":[\"one\",\"two\"],\"nested\":{\"flag\":false,\"x\":\"map\",\"z\":2},\"text\":\"007\"}"}}'
    ConfigMap $NS/values: '#1 {"data":{"count":"3","list":"{one,two}","values.yaml":"{a:
      map, b: map, nested: {x: map}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/values: '#1 {"data":{"flag":"ZmFsc2U=","other":"e2I6IHNlY3JldH0=","text":"JzAwNyc="}}'
    status: well
wait:
  scenario: 7e978504d8cc
  steps:
  - ConfigMap $NS/d: '#1 {"data":{"k":"1"}}'
    Deployment $NS/a: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"a"}},"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/c: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"c"}},"template":{"metadata":{"labels":{"app":"c"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
waves-mean-nothing:
  scenario: 7690166bf6de
  steps:
  - ConfigMap $NS/odd: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"soon"},"data":{"k":"1"}}'
    Deployment $NS/first: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"-1"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
words-in-a-kustomization:
  scenario: 8e2ecaadecfc
  steps:
  - ConfigMap $NS/argo-hook: '#1 {"annotations":{"argocd.argoproj.io/hook":"PreSync","argocd.argoproj.io/hook-delete-policy":"HookSucceeded"},"data":{"k":"1"}}'
    ConfigMap $NS/argo-skip: '#1 {"annotations":{"argocd.argoproj.io/hook":"Skip"},"data":{"k":"1"}}'
    ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"1"}}'
    ConfigMap $NS/helm-hook: '#1 {"annotations":{"helm.sh/hook":"pre-install","helm.sh/hook-delete-policy":"hook-succeeded"},"data":{"k":"1"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"1"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/argo-hook: '#1 {"annotations":{"argocd.argoproj.io/hook":"PreSync","argocd.argoproj.io/hook-delete-policy":"HookSucceeded"},"data":{"k":"2"}}'
    ConfigMap $NS/argo-skip: '#1 {"annotations":{"argocd.argoproj.io/hook":"Skip"},"data":{"k":"2"}}'
    ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"1"}}'
    ConfigMap $NS/helm-hook: '#1 {"annotations":{"helm.sh/hook":"pre-install","helm.sh/hook-delete-policy":"hook-succeeded"},"data":{"k":"2"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"2"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
words-in-a-release:
  scenario: 7ca8bce504e9
  steps:
  - ConfigMap $NS/argo-hook: '#1 {"annotations":{"argocd.argoproj.io/hook":"PreSync","argocd.argoproj.io/hook-delete-policy":"HookSucceeded"},"data":{"k":"default"}}'
    ConfigMap $NS/argo-skip: '#1 {"annotations":{"argocd.argoproj.io/hook":"Skip"},"data":{"k":"default"}}'
    ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"default"}}'
    ConfigMap $NS/flux-skip: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"},"data":{"k":"default"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"default"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"default"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/argo-hook: '#1 {"annotations":{"argocd.argoproj.io/hook":"PreSync","argocd.argoproj.io/hook-delete-policy":"HookSucceeded"},"data":{"k":"two"}}'
    ConfigMap $NS/argo-skip: '#1 {"annotations":{"argocd.argoproj.io/hook":"Skip"},"data":{"k":"two"}}'
    ConfigMap $NS/flux-once: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/ssa":"IfNotPresent"},"data":{"k":"two"}}'
    ConfigMap $NS/flux-skip: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"},"data":{"k":"two"}}'
    ConfigMap $NS/needy: '#1 {"annotations":{"config.kubernetes.io/depends-on":"/namespaces/$NS/ConfigMap/nothing"},"data":{"k":"two"}}'
    ConfigMap $NS/sync-once: '#1 {"annotations":{"client.lifecycle.config.k8s.io/mutation":"ignore"},"data":{"k":"two"}}'
    Namespace $NS: '#1 {}'
    status: well
