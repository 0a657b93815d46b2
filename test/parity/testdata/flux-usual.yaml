# What the real tool has done, written by make record-parity.
account:
  scenario: 65d49e6f860a
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/team: '#1 {}'
    status: trouble
artifact-generator:
  scenario: 8928a0ce4fc5
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"prod"}}'
    Namespace $NS: '#1 {}'
    status: well
build-metadata:
  scenario: 6ef66af905f7
  steps:
  - ConfigMap $NS/own-x: '#1 {"annotations":{"config.kubernetes.io/origin":"path:
      all.yaml\n"},"data":{"k":"1"}}'
    Deployment $NS/own-web: '#1 {"annotations":{"config.kubernetes.io/origin":"path:
      all.yaml\n"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:1","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
calendar-tags:
  scenario: f554099eee45
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"is 2027.01.02"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-changes-without-its-version:
  scenario: baf1d51c2d77
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-follows-each-revision:
  scenario: efb579e66fff
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-in-a-registry:
  scenario: b4323c6918b5
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.1.0+$DIGEST 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.1.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
chart-name-changes:
  scenario: 5da3e94ff8b9
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"old"}},"template":{"metadata":{"labels":{"app":"old"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#2 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"new"}},"template":{"metadata":{"labels":{"app":"new"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
chart-repository:
  scenario: 3107cbbed87a
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    ConfigMap $NS/b: '#1 {"data":{"release":"$NS 2.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/login: '#1 {"data":{"password":"cA==","username":"dQ=="}}'
    status: well
common-metadata:
  scenario: 6d91e49770fe
  steps:
  - Deployment $NS/web: '#1 {"annotations":{"note":"hello"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"labels":{"team":"own"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"web","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-created:
  scenario: 0f22f74dfe2c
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
crds-are-created-once:
  scenario: 67aa28bf0e32
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 2.0.0 2 true","types":"a=string b=string
      nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-left-by-an-upgrade:
  scenario: b9134d6b7857
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 2.0.0 2 true","types":"a=string b=string
      nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    CustomResourceDefinition gadgets.$NS.example.com: '#1 {"labels":{"edition":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
crds-are-replaced:
  scenario: e42cc67135a1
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
  scenario: 0b035f04d35a
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
decryption:
  scenario: 0bcd021471fe
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"a.agekey":"QUdFLVNFQ1JFVC1LRVktMTNWNjJUUldLWlZUSDBMTFY3S0FZNDJOWU5LS1ZLM1JOUEhMTFJLNkFVUDgzSjVZU1c2NFNSS1hGNFE="}}'
    Secret $NS/sealed: '#1 {"data":{"k":"aHVudGVyMg=="}}'
    status: well
default-branch-is-master:
  scenario: f1878a976172
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
default-exclusions:
  scenario: bfd85b47e7c5
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
delete-hook:
  scenario: 4e8ba51e1353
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
  scenario: 09be56b476cb
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
depends-on:
  scenario: 52317a91c9be
  steps:
  - ConfigMap $NS/ordered-a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/ordered-b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    order: ordered-b ordered-a
    status: trouble
disabled-hooks:
  scenario: 8f9dbf2f964c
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
  scenario: 7eb1b135ffe0
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
drift:
  scenario: b8115e137ffb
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
  scenario: d48ce4a3ac90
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
  scenario: aa78f800bfdf
  steps:
  - Job $NS/before: '#1 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before
    status: trouble
failed-install-is-uninstalled:
  scenario: d3c69bd81a9a
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
filtered-tags:
  scenario: c826e63a823b
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.1.0-rc.2+$DIGEST 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/pull: '#1 {"data":{".dockerconfigjson":"eyJhdXRocyI6IHt9fQ=="}}'
    ServiceAccount $NS/puller: '#1 {}'
    status: well
force:
  scenario: 881ea0dce0cf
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
  scenario: c07fd0bc0068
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
  scenario: 506903076b85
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
  scenario: 28c3d7a24ba1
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
  scenario: 9f872b8fa883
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
  scenario: fa3631dc8e72
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Deployment $NS/fine: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Deployment $NS/ill: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
health-checks:
  scenario: 70990211f7db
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
  scenario: 557f58bbd79a
  steps:
  - Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"size":1}}'
    status: trouble
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Widget $NS/w: '#1 {"spec":{"size":2}}'
    status: well
helm-chart:
  scenario: cbe01064fc18
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.1 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
hooks:
  scenario: 5166955a3f83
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
  scenario: 66d368c10027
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
  scenario: 95026ebf7c5f
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1","more":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
included-repository:
  scenario: 4532b31fe4a5
  steps:
  - ConfigMap $NS/included: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/own: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/included: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/own: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
install-is-retried:
  scenario: e6acd40045c9
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
link-in-a-kustomization:
  scenario: 1f2fc0962c76
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
links:
  scenario: 03e288a6a05d
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
load-balancer-leaves-git:
  scenario: f0b8c53501f9
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/public: '#1 {"spec":{"ports":[{"port":80}],"type":"LoadBalancer"}}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
marks-against-pruning:
  scenario: 7a6f19a51996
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
  scenario: 3a40d2b14ddb
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
missing-path:
  scenario: 8a1eef877deb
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
  scenario: aa98cc958aa7
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
missing-variable:
  scenario: c75d84f3b159
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"db://one/shop"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/x: '#1 {"data":{"k":"db://one/shop"}}'
    Namespace $NS: '#1 {}'
    status: trouble
move:
  scenario: 751a27c71915
  steps:
  - ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/why: '#1 {"data":{"k":"2"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
nested:
  scenario: 849515913ca5
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"outer-inner"}}'
    Namespace $NS: '#1 {}'
    status: well
  - Namespace $NS: '#1 {}'
    status: well
no-namespace:
  scenario: 543d4f6eb083
  steps:
  - Namespace $NS: '#1 {}'
    status: trouble
no-prune:
  scenario: cdf43dc42aa8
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
  scenario: da11143251fb
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
no-variables:
  scenario: 334bfffb2d35
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"${unset}"}}'
    Namespace $NS: '#1 {}'
    status: well
overlay:
  scenario: 86a4d4dc66ae
  steps:
  - ConfigMap $NS/pre-part-post: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/pre-x-post: '#1 {"data":{"k":"1","patched":"yes"}}'
    Deployment $NS/pre-web-post: '#1 {"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"example.com/web:2","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
packaged-chart-in-git:
  scenario: aed8e2882cf8
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.3 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: well
post-renderers:
  scenario: 0141ba511dd7
  steps:
  - Deployment $NS/web: '#1 {"annotations":{"a":"1"},"labels":{"team":"shop"},"spec":{"replicas":0,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"mirror/web:2","name":"main"}]}}}}'
    Job $NS/hook: '#1 {"containers":[{"image":"mirror/web:2","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: hook
    status: well
private-dependency:
  scenario: fd9e828277bd
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.2.0 1 false","types":"a=string
      b=string global=map nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"global\":{},\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/login: '#1 {"data":{"password":"cA==","username":"dQ=="}}'
    status: well
prune:
  scenario: 11dcc59a2189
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
  scenario: d1d6b2d0128e
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"},"labels":{"v":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: trouble
release:
  scenario: 2ad0200658e8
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
  scenario: cd4a1ea8c5fb
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
release-is-suspended:
  scenario: e7a8c5767d18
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
  scenario: d754e62472da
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
  scenario: 1fa3c2e2cf8f
  steps:
  - ConfigMap $NS/shop: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    ServiceAccount $NS/helm: '#1 {}'
    ServiceAccount $NS/team: '#1 {}'
    status: well
retries-run-out:
  scenario: 2c6b31c12db5
  steps:
  - Job $NS/before: '#3 {"containers":[{"image":"fails","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before before
    status: trouble
retry-on-failure:
  scenario: b62208e3af79
  steps:
  - ConfigMap $NS/ordered: '#1 {"data":{"k":"default"}}'
    Job $NS/before: '#2 {"containers":[{"image":"fails-once","name":"main"}]}'
    Namespace $NS: '#1 {}'
    order: before before ordered
    status: well
rollback:
  scenario: 3ebf7e2b7c9b
  steps:
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
  - Deployment $NS/web: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"default","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
scanned-folder:
  scenario: 5a16417a0f17
  steps:
  - ConfigMap $NS/hidden: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/z-built: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
schema:
  scenario: 45530267434e
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string nested=map ","values":"{\"a\":\"default\",\"b\":\"default\",\"nested\":{\"x\":1,\"z\":2}}"}}'
    Namespace $NS: '#1 {}'
    status: trouble
shared-object:
  scenario: e9ba83c35540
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
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/shared: '#1 {"data":{"k":"2"}}'
    Namespace $NS: '#1 {}'
    status: well
  - ConfigMap $NS/a: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/c: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
source-ignore:
  scenario: 3ff7b2b55b5a
  steps:
  - ConfigMap $NS/kept: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
substitution:
  scenario: 643f7be21f65
  steps:
  - ConfigMap $NS/vars: '#1 {"data":{"a":"lost","b":"map","c":"lost"}}'
    ConfigMap $NS/verbatim: '#1 {"annotations":{"kustomize.toolkit.fluxcd.io/substitute":"disabled"},"data":{"k":"${a}"}}'
    ConfigMap $NS/x: '#1 {"data":{"bare":"$a","cut":"in","escaped":"${a}","fallback":"d","plain":"inline-map-secret","upper":"INLINE"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/vars: '#1 {"data":{"c":"c2VjcmV0"}}'
    Widget $NS/typed: '#1 {"spec":{"size":3}}'
    status: well
suspend:
  scenario: dce0d51d815d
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
  scenario: a6ca90ba900c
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
  scenario: 4cb361ee6788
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
  scenario: d8d64f3825b4
  steps:
  - ClusterRole $NS: '#1 {}'
    ConfigMap $NS/why: '#1 {"data":{"k":"1"}}'
    ConfigMap $NS/x: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    status: well
unknown-fields:
  scenario: 2d54462acf1e
  steps:
  - ConfigMap $NS/b: '#1 {"data":{"k":"1"}}'
    Namespace $NS: '#1 {}'
    Service $NS/web: '#1 {"spec":{"ports":[{"port":80}],"type":"ClusterIP"}}'
    status: well
unsigned-charts:
  scenario: b1c6f7818184
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"cosign.pub":"LS0tLS1CRUdJTiBQVUJMSUMgS0VZLS0tLS0KTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFZEhteHNYeDVxVVo5RnJyWTIyVTU3MXVXMmtSZwpuUm5rUkt2UUtLU1hJT0RIK0lFT3NmNmJURGFlNFNxQkNRVE9HY2VjTnhjcjZqT2FnbFYya0lKanJRPT0KLS0tLS1FTkQgUFVCTElDIEtFWS0tLS0tCg=="}}'
    status: trouble
unsigned-commit:
  scenario: a5314f5d744a
  steps:
  - Namespace $NS: '#1 {}'
    Secret $NS/keys: '#1 {"data":{"a.asc":"bm9uZQ=="}}'
    status: trouble
upgrade-is-retried:
  scenario: 37fda9ced95f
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
  scenario: 0561b16dd26d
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
  scenario: f8a4f079db50
  steps:
  - ConfigMap $NS/x: '#1 {"data":{"k":"{\"a\":\"prod\",\"c\":\"more\"}"}}'
    Namespace $NS: '#1 {}'
    status: well
values-from:
  scenario: 1297170c03b7
  steps:
  - ConfigMap $NS/a: '#1 {"data":{"release":"$NS 1.0.0 1 false","types":"a=string
      b=string count=int64 list=slice nested=map text=string ","values":"{\"a\":\"inline\",\"b\":\"secret\",\"count\":3,\"list\":[\"one\",\"two\"],\"nested\":{\"flag\":false,\"x\":\"map\",\"z\":2},\"text\":\"007\"}"}}'
    ConfigMap $NS/values: '#1 {"data":{"count":"3","list":"{one,two}","values.yaml":"{a:
      map, b: map, nested: {x: map}}"}}'
    Namespace $NS: '#1 {}'
    Secret $NS/values: '#1 {"data":{"flag":"ZmFsc2U=","other":"e2I6IHNlY3JldH0=","text":"JzAwNyc="}}'
    status: well
wait:
  scenario: 316840f7a596
  steps:
  - ConfigMap $NS/d: '#1 {"data":{"k":"1"}}'
    Deployment $NS/a: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"a"}},"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Deployment $NS/c: '#1 {"spec":{"replicas":1,"selector":{"matchLabels":{"app":"c"}},"template":{"metadata":{"labels":{"app":"c"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: trouble
waves-mean-nothing:
  scenario: 1f7c880ba318
  steps:
  - ConfigMap $NS/odd: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"soon"},"data":{"k":"1"}}'
    Deployment $NS/first: '#1 {"annotations":{"argocd.argoproj.io/sync-wave":"-1"},"spec":{"replicas":1,"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"image":"unready","name":"main"}]}}}}'
    Namespace $NS: '#1 {}'
    status: well
words-in-a-kustomization:
  scenario: d65767d17aaa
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
  scenario: ed6e3c084200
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
