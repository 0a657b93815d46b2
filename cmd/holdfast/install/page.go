package install

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// PageFlags are those that an install passes on to "holdfast serve".
var PageFlags = []string{"public-url", "oidc-issuer", "oidc-client-id", "username-claim", "groups-claim", "claim-prefix", "session-life", "fleet-url", "oidc-secret", "fleet-secret", "fleet-keys"}

// mountedAs has the flag of serve that gets a folder, for each that names a Secret. The page may not read Secrets by itself.
var mountedAs = map[string]string{"oidc-secret": "oidc-secret", "fleet-secret": "secret-dir", "fleet-keys": "verify-dir"}

func (s Settings) pagePatch() string {
	env, mounts, volumes := []corev1.EnvVar{}, []corev1.VolumeMount{}, []corev1.Volume{}
	for _, flag := range PageFlags {
		switch value := s.Page[flag]; {
		case value == "":
		case mountedAs[flag] != "":
			env = append(env, corev1.EnvVar{Name: Variable(mountedAs[flag]), Value: "/" + flag})
			mounts = append(mounts, corev1.VolumeMount{Name: flag, MountPath: "/" + flag, ReadOnly: true})
			volumes = append(volumes, corev1.Volume{Name: flag, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: value}}})
		default:
			// The kubelet expands $(NAME).
			env = append(env, corev1.EnvVar{Name: Variable(flag), Value: strings.ReplaceAll(value, "$", "$$")})
		}
	}
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q, "namespace": %q},
"spec": {"template": {"spec": {"volumes": %s, "containers": [{"name": "page", "image": %s, "env": %s, "volumeMounts": %s}]}}}}`,
		nameMark+"-page", namespaceMark, encode(volumes), encode(s.Image), encode(env), encode(mounts))
}
