package parity

const fromCharts = "sourceRef: {kind: HelmRepository, name: charts}"

// releasesOther tags the other repository once for each name, each time with that name in its one ConfigMap.
func releasesOther(tags string) string {
	return "mkdir -p ../other/a; for tag in " + tags + "; do echo \"{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: $NS}, data: {k: 'is $tag'}}\" >../other/a/x.yaml; release $tag; done\n"
}

// publicKey has signed nothing.
const publicKey = `cosign.pub: "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEdHmxsXx5qUZ9FrrY22U571uW2kRg\nnRnkRKvQKKSXIODH+IEOsf6bTDae4SqBCQTOGcecNxcr6jOaglV2kIJjrQ==\n-----END PUBLIC KEY-----\n"`

func registry(spec string) string {
	return source("OCIRepository", "chart", "url: 'oci://$REGISTRY/shop', insecure: true, layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}, "+spec)
}

const fromRegistry = "chart: null, chartRef: {kind: OCIRepository, name: chart}"

var sourceScenarios = []scenario{
	steps("git-refs",
		declaring(nil, otherRepository("ref: {tag: v1.0.0}, timeout: 30s, recurseSubmodules: true, provider: generic"), kustomization("a", fromOther)).andRun(releasesOther("v1.0.0 v1.2.0 1.3 v1.4.0-rc.1 v2.0.0")),
		declaring(nil, otherRepository("ref: {semver: 1.x, tag: v1.0.0}"), kustomization("a", fromOther)),
		declaring(nil, otherRepository("ref: {name: refs/heads/main, semver: 1.x}"), kustomization("a", fromOther))),
	steps("calendar-tags", declaring(nil, otherRepository("ref: {semver: '>=2026.0.0'}"), kustomization("a", fromOther)).andRun(releasesOther("2026.12.20 2027.01.02 20280101"))),
	steps("default-branch-is-master", declaring(nil, otherRepository(""), kustomization("a", fromOther)).andRun(releasesOther("v1.0.0"))),
	steps("source-ignore", declaring(files{
		"../other/a/x.yaml": value("x", "1"), "../other/a/x.draft.yaml": value("draft", "1"), "../other/a/old/x.yaml": value("old", "1"), "../other/a/old/kept.yaml": value("kept", "1"),
		"../other/.sourceignore": "*.draft.yaml", "../other/b/x.yaml": value("b", "1"),
	}, otherRepository(`ref: {branch: main}, ignore: "/a/old/*\n!kept.yaml", sparseCheckout: [a, .sourceignore]`), kustomization("a", "path: ./, "+fromOther)).andRun("release v1")),
	steps("default-exclusions", declaring(files{"a/x.yaml": value("x", "1"), "a/.github/x.yaml": value("github", "1"), "a/cloudbuild.yaml": value("cloudbuild", "1")}, kustomization("a", ""))),
	steps("suspended-source",
		declaring(nil, otherRepository("ref: {branch: main}"), kustomization("a", fromOther)).andRun(releasesOther("v1")),
		declaring(nil, otherRepository("ref: {branch: main}, suspend: true"), kustomization("a", fromOther)), run(releasesOther("v2"))),
	steps("unsigned-commit", declaring(nil, secret(own("keys"), "a.asc: none"), otherRepository("ref: {branch: main}, verify: {mode: HEAD, secretRef: {name: keys}}"), kustomization("a", fromOther)).
		andRun(releasesOther("v1"))),
	steps("chart-repository",
		declaring(showing, secret(own("login"), "username: u, password: p"), source("HelmRepository", "charts", "url: '$PRIVATE', secretRef: {name: login}, type: default, timeout: 30s, provider: generic"),
			release("a", "chart: {spec: {chart: shop, version: 1.x, "+fromCharts+"}}"), release("b", "chart: {spec: {chart: shop, "+fromCharts+"}}")).
			andRun("for v in 1.0.0 1.2.0 1.3.0-rc.1 2.0.0; do publish chart $v; done")),
	steps("suspended-chart-repository",
		declaring(showing, source("HelmRepository", "charts", "url: '$CHARTS'"), release("a", "chart: {spec: {chart: shop, version: 1.x, "+fromCharts+"}}")).andRun("publish chart 1.0.0"),
		declaring(nil, source("HelmRepository", "charts", "url: '$CHARTS', suspend: true"), release("a", "chart: {spec: {chart: shop, version: 1.x, "+fromCharts+"}}")), run("publish chart 1.1.0")),
	steps("helm-chart", declaring(showing, source("HelmRepository", "charts", "url: '$CHARTS'"), source("HelmChart", "shop", "chart: shop, version: '~1.0', "+fromCharts),
		release("a", "chart: null, chartRef: {kind: HelmChart, name: shop}")).andRun("publish chart 1.0.1; publish chart 1.1.0")),
	steps("chart-in-a-registry", declaring(showing, registry("ref: {semver: 1.x}, timeout: 30s, provider: generic"), release("a", fromRegistry),
		source("HelmRepository", "charts", "type: oci, url: 'oci://$REGISTRY', insecure: true"), release("b", "chart: {spec: {chart: shop, version: 1.x, "+fromCharts+"}}")).
		andRun("push chart 1.0.0; push chart 1.1.0; push chart 2.0.0")),
	steps("filtered-tags", declaring(showing, manifest("v1", "ServiceAccount", own("puller"), "imagePullSecrets: [{name: pull}]"),
		manifest("v1", "Secret", own("pull"), `type: kubernetes.io/dockerconfigjson`+"\n"+`stringData: {.dockerconfigjson: '{"auths": {}}'}`),
		registry("ref: {semver: '>=1.0.0-0', semverFilter: '.*-rc.*'}, serviceAccountName: puller"), release("a", fromRegistry)).
		andRun("push chart 1.0.0-rc.1; push chart 1.1.0-rc.2; push chart 1.2.0")),
	steps("included-repository",
		declaring(files{"a/x.yaml": value("own", "1"), "../other/b/x.yaml": value("included", "1"), "../other/c/x.yaml": value("left", "1")}, otherRepository("ref: {branch: main}"),
			source("GitRepository", "both", "url: '$URL', ref: {branch: main}, include: [{repository: {name: other}, fromPath: b, toPath: a/more}]"),
			kustomization("a", "sourceRef: {name: both}")).andRun("release v1"),
		commit(files{"../other/b/x.yaml": value("included", "2")}).andRun("release v2")),
	steps("unsigned-charts", declaring(showing, secret(own("keys"), publicKey), registry("ref: {tag: 1.0.0}, verify: {provider: cosign, secretRef: {name: keys}}"), release("a", fromRegistry),
		source("HelmRepository", "charts", "type: oci, url: 'oci://$REGISTRY', insecure: true"),
		release("b", "chart: {spec: {chart: shop, verify: {provider: cosign, secretRef: {name: keys}}, "+fromCharts+"}}"),
		source("HelmChart", "shop", "chart: shop, verify: {provider: cosign, secretRef: {name: keys}}, "+fromCharts), release("c", "chart: null, chartRef: {kind: HelmChart, name: shop}")).
		andRun("push chart 1.0.0")),
	steps("artifact-generator", declaring(files{"base/x.yaml": value("x", "base"), "base/draft.yaml": value("draft", "1"), "base/y.yaml": value("why", "1"), "prod/x.yaml": value("x", "prod")},
		declaration("source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", own("parts"), "", `sources: [{alias: own, kind: GitRepository, name: own}],
			artifacts: [{name: app, originRevision: "@own", copy: [{from: "@own/base/**", to: "@artifact/", exclude: ["**/draft.yaml"]}, {from: "@own/prod/x.yaml", to: "@artifact/"}]}]`),
		kustomization("a", "path: ./, sourceRef: {kind: ExternalArtifact, name: app}"))),
}
