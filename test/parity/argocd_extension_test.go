package parity

func plugin(name, spec string) string {
	return manifest("argoproj.io/v1alpha1", "ConfigManagementPlugin", name, "spec:\n"+spec)
}

// printsEnvironment has a key for each variable that a plugin is given, and for what init has left.
const printsEnvironment = `
  init: {command: [sh, -c], args: ['echo "$ARGOCD_ENV_COLOUR" >made']}
  generate:
    command: [sh, -c]
    args:
      - |
        printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  made: is %s\n  far: is %s\n' "${PWD##*/}" "$(cat made)" "$(cat ../far.txt)"
        env | grep -E '^(ARGOCD_APP|ARGOCD_ENV|PARAM|KUBE_VERSION)' | sed "s/=/: 'is /; s/^/  /; s/$/'/"
`

var plugins = files{
	"named-v1":   plugin("named", "  version: v1"+printsEnvironment),
	"by-glob":    plugin("by-glob", "  discover: {find: {glob: '**/*.tpl'}}"+printsEnvironment),
	"by-command": plugin("by-command", "  discover: {find: {command: [sh, -c, 'find . -name wanted']}}"+printsEnvironment),
}

// widgetHealth finds a Widget healthy unless it awaits a phase.
const widgetHealth = `resource.customizations.health.example.com_Widget: "if obj.spec.awaits == nil then return {status = 'Healthy'} end
	for _, phase in ipairs(obj.status and obj.status.phases or {}) do if phase == obj.spec.awaits then return {status = 'Healthy'} end end
	return {status = 'Progressing', message = 'It awaits ' .. obj.spec.awaits}"`

var workloadChart = chart("chart", deploymentWith("'{{ .Values.b }}'", "'{{ .Values.b }}'", 1, "{{ .Values.a }}"))

// rollingOut has two steps. Its changes come as files, since Argo CD can miss one that only the set has.
var rollingOut = applicationSet("{{env}}", "", `generators: [`+listOfTwo+`],
	template: {metadata: {labels: {env: '{{env}}'}}, spec: {source: {helm: {parameters: [{name: b, value: '{{env}}'}], valueFiles: ['{{env}}.yaml']}}}},
	strategy: {type: RollingSync, rollingSync: {steps: [{matchExpressions: [{key: env, operator: In, values: [dev]}]}, {matchExpressions: [{key: env, operator: NotIn, values: [dev]}], maxUpdate: 100%}]}}`)

func images(dev, prod string) files {
	return files{"chart/dev.yaml": "a: " + dev, "chart/prod.yaml": "a: " + prod}
}

var extensionScenarios = []scenario{
	steps("plugin", declaring(files{"a/x.yaml": value("plain", "1"), "far.txt": "far"}, application("a", `source: {plugin: {name: named-v1,
		env: [{name: COLOUR, value: "red in $ARGOCD_APP_NAME $$ $UNKNOWN"}], parameters: [{name: a-b, string: one}, {name: list, array: [x, z]}, {name: map, map: {some.key: v}}]}}`))),
	steps("plugin-discovery", declaring(files{"a/deep/x.tpl": "1", "b/wanted": "1", "c/x.yaml": value("plain", "1"), "d/x.tpl": "1", "d/x.yaml": value("typed", "1"), "far.txt": "far"},
		application("a", ""), application("b", "source: {plugin: {}}"), application("c", ""), application("d", "source: {directory: {recurse: true}}"))),
	steps("missing-plugin", declaring(twoValues, application("a", "source: {plugin: {name: gone}}"))),
	steps("health-in-lua", declaring(files{"a/x.yaml": documents(widget("w", "awaits: Ready"), value(marked("late", "argocd.argoproj.io/sync-wave: '1'"), "1"))}, application("a", "")),
		run(`edit widget/w '{"status": {"phases": ["Pending", "Ready"]}}'`)),
	steps("rolling-sync", declaring(workloadChart.with(images("web:1", "web:1")), rollingOut), commit(images("unready", "web:2")), commit(images("web:3", "web:3"))),
}
