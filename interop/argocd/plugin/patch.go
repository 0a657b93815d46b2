package plugin

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/interop/tool"
)

// Where a sidecar has its file, and the sockets lie.
const (
	UsualConfig = "/home/argocd/cmp-server/config/plugin.yaml"
	UsualDir    = "/run/holdfast/plugins"
)

// The user puts images in place of these.
const (
	AgentImage  = "AGENT_IMAGE"
	PluginImage = "PLUGIN_IMAGE"
)

// Patch returns a strategic merge patch that adds sidecars to the agent's Deployment.
func Patch(sidecars []tool.Sidecar) string {
	const programs = "/holdfast-bin"
	pod := corev1.PodSpec{
		Volumes:        []corev1.Volume{emptyVolume("plugin-program"), emptyVolume("plugin-no-token")},
		InitContainers: []corev1.Container{confined("plugin-program", AgentImage, corev1.VolumeMount{Name: "plugin-program", MountPath: programs})},
	}
	pod.InitContainers[0].Args = []string{"plugin", "--copy-to", programs}
	agent := corev1.Container{Name: "agent"}
	var plugins, containers []string
	for _, s := range sidecars {
		name := labelOf(s.Plugin)
		// Each has a volume of its own for its socket, so that none can answer for another.
		socket := corev1.VolumeMount{Name: name + "-socket", MountPath: path.Join(UsualDir, s.Plugin)}
		sidecar := confined(name, PluginImage, socket,
			corev1.VolumeMount{Name: "plugin-program", MountPath: programs, ReadOnly: true},
			corev1.VolumeMount{Name: name + "-config", MountPath: UsualConfig, SubPath: cmp.Or(s.Key, path.Base(UsualConfig))},
			corev1.VolumeMount{Name: name + "-tmp", MountPath: "/tmp"},
			corev1.VolumeMount{Name: "plugin-no-token", MountPath: path.Dir(tokenFile), ReadOnly: true})
		sidecar.Command, sidecar.Env = []string{programs + "/holdfast", "plugin"}, []corev1.EnvVar{{Name: "HOME", Value: "/tmp"}}
		sidecar.SecurityContext.RunAsUser = new(int64(999))
		config := corev1.Volume{Name: name + "-config"}
		config.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: cmp.Or(s.ConfigMap, name)}}
		pod.Volumes = append(pod.Volumes, emptyVolume(socket.Name), emptyVolume(name+"-tmp"), config)
		pod.Containers, agent.VolumeMounts = append(pod.Containers, sidecar), append(agent.VolumeMounts, socket)
		plugins, containers = append(plugins, s.Plugin), append(containers, name)
	}
	agent.Env = []corev1.EnvVar{{Name: "HOLDFAST_PLUGINS", Value: strings.Join(plugins, ",")}}
	pod.Containers = slices.Insert(pod.Containers, 0, agent)

	var patch struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	patch.Spec.Template.Spec = pod
	// These clouds would give the agent's identity to every container.
	patch.Spec.Template.Annotations = map[string]string{
		"eks.amazonaws.com/skip-containers": strings.Join(containers, ","), "azure.workload.identity/skip-containers": strings.Join(containers, ";"),
	}
	encoded, _ := yaml.Marshal(patch) // The type always encodes.
	return strings.ReplaceAll(string(encoded), "        resources: {}\n", "")
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// labelOf leaves room for the endings of its volumes' names.
func labelOf(plugin string) string {
	return strings.Trim(fmt.Sprintf("plugin-%.48s", notInLabel.ReplaceAllString(strings.ToLower(plugin), "-")), "-")
}

func emptyVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

func confined(name, image string, mounts ...corev1.VolumeMount) corev1.Container {
	return corev1.Container{Name: name, Image: image, VolumeMounts: mounts, SecurityContext: &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}}
}
