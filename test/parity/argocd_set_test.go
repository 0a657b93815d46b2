package parity

// applicationSet makes Applications of the chart, whose value a is a text with the generators' parameters.
func applicationSet(name, text, spec string) string {
	return declaration("argoproj.io/v1alpha1", "ApplicationSet", "$NS"+inArgoCD, `template: {metadata: {name: '$NS-`+name+`'}, spec: {project: default, destination: {server: '`+inCluster+`', namespace: $NS},
		source: {repoURL: '$URL', targetRevision: main, path: chart, helm: {parameters: [{name: a, value: '`+text+`', forceString: true}]}}, `+automated+`}}`, spec)
}

const (
	listOfTwo  = "{list: {elements: [{env: dev, size: small}, {env: prod, size: large}]}}"
	listOfOne  = "{list: {elements: [{env: dev, size: small}]}}"
	goTemplate = "goTemplate: true, goTemplateOptions: [missingkey=error], "
)

func gitGenerator(fields string) string {
	return "{git: {repoURL: '$URL', revision: main, " + fields + "}}"
}

var environments = showing.with(files{"envs/dev/config.yaml": "{team: {name: a}, size: 1}", "envs/Prod_EU/config.json": `{"team": {"name": "b"}, "size": 2}`, "envs/old/config.yaml": "{team: {name: c}, size: 3}"})

var setScenarios = []scenario{
	steps("list-generator", declaring(showing, applicationSet("{{env}}", "{{ size }} {{unknown}}", "generators: ["+listOfTwo+"], preservedFields: {labels: [note]}")),
		declaring(nil, applicationSet("{{env}}", "{{ size }}", "generators: ["+listOfOne+"]")), declaring(nil)),
	steps("directory-generator",
		declaring(environments, applicationSet("{{path.basenameNormalized}}", "{{path}} {{path.basename}} {{path[0]}}", "generators: ["+gitGenerator("directories: [{path: 'envs/*'}, {path: envs/old, exclude: true}]")+"]")),
		commit(files{"envs/dev": "", "envs/new/x": "1"})),
	steps("file-generator", declaring(environments, applicationSet("{{ .team.name }}", "{{ .size }} {{ .path.path }} {{ .path.filename }} {{ .values.v }}",
		goTemplate+"generators: ["+gitGenerator("files: [{path: 'envs/**/config.*'}], values: {v: '{{ .path.basename | upper }}'}")+"]"))),
	steps("file-generator-without-templates", declaring(environments, applicationSet("{{team.name}}", "{{size}} {{path.filename}}", "generators: ["+gitGenerator("files: [{path: 'envs/*/config.yaml'}]")+"]"))),
	steps("cluster-generator", declaring(showing, applicationSet("{{name}}", "{{server}} {{values.v}}", "generators: [{clusters: {values: {v: 'of {{name}}'}}}, {clusters: {selector: {matchLabels: {env: prod}}}}]"))),
	steps("matrix-generator", declaring(environments, applicationSet("{{ .env }}-{{ .team.name }}", "{{ .size }}",
		goTemplate+"generators: [{matrix: {generators: [{list: {elements: [{env: dev}, {env: old}]}}, "+gitGenerator("files: [{path: 'envs/{{ .env }}/config.yaml'}]")+"]}}]"))),
	steps("merge-generator", declaring(showing, applicationSet("{{env}}", "{{size}}",
		"generators: [{merge: {mergeKeys: [env], generators: ["+listOfTwo+", {list: {elements: [{env: prod, size: huge}, {env: none, size: lost}]}}]}}]"))),
	steps("generator-selector", declaring(showing, applicationSet("{{env}}", "{{size}}",
		"generators: [{list: {elements: [{env: dev, size: small}, {env: prod, size: large}]}, selector: {matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}}]"))),
	steps("template-patch", declaring(showing, applicationSet("{{ .env }}", "{{ .size | title }} {{ normalize \"A_b\" }} {{ dig \"gone\" \"none\" . }}", goTemplate+"generators: ["+listOfTwo+`],
		templatePatch: "{{ if eq .env \"prod\" }}spec: {source: {helm: {releaseName: patched}}}{{ end }}"`))),
	steps("missing-key", declaring(showing, applicationSet("{{ .env }}", "{{ .gone }}", goTemplate+"generators: ["+listOfTwo+"]"))),
	steps("preserved-resources", declaring(showing, applicationSet("{{env}}", "1", "syncPolicy: {preserveResourcesOnDeletion: true}, generators: ["+listOfTwo+"]")),
		declaring(nil, applicationSet("{{env}}", "1", "syncPolicy: {preserveResourcesOnDeletion: true}, generators: ["+listOfOne+"]"))),
}
