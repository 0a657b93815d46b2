package translate

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/interop/tool"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/apply/limits"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

// SecretTypeLabel marks Argo CD's Secrets. SecretSelector selects those with a repository's credentials, or a prefix's.
const (
	SecretTypeLabel = "argocd.argoproj.io/secret-type"
	SecretSelector  = SecretTypeLabel + " in (repository,repo-creds)"
)

// keys maps Argo CD's to the agent's.
var keys = map[string]string{
	"username": "username", "password": "password", "bearerToken": "bearerToken", "sshPrivateKey": "identity",
	"tlsClientCertData": "tls.crt", "tlsClientCertKey": "tls.key",
	"githubAppID": "githubAppID", "githubAppInstallationID": "githubAppInstallationID", "githubAppPrivateKey": "githubAppPrivateKey",
	"githubAppEnterpriseBaseUrl": "githubAppBaseURL", "insecureOCIForceHttp": "plainHTTP",
}

// passedOverKeys say which repository a Secret is for, or ask for what the agent does anyway.
var passedOverKeys = []string{"url", "name", "type", "project", "enableOCI", "forceHttpBasicAuth", "depth", "webhookManifestCacheWarmDisabled"}

// keyAdvice says what stands in place of each key that is not honoured, by the start of its name.
var keyAdvice = [][2]string{
	{"insecure", "the server is always checked, so add it to " + argocd.Certificates + " or " + argocd.KnownHosts},
	{"proxy", "set HTTPS_PROXY for the agent"},
	{"noProxy", "set NO_PROXY for the agent"},
	{"enableLfs", "a file in Git LFS fails the unit that reads it, so commit it plainly"},
	{"", "give the Secret a password, a token or a key, or read the agent's own repository with --provider"},
}

// unhonouredKeys is for any Secret.
func unhonouredKeys(d desired.Declaration) (all []tool.Finding) {
	var secret corev1.Secret
	_ = json.Unmarshal(d.JSON, &secret) // This goes on past a value that is no base64.
	if kind := secret.Labels[SecretTypeLabel]; kind != "repository" && kind != "repo-creds" {
		return nil
	}
	values := map[string]string{}
	for key, value := range secret.Data {
		values[key] = string(value)
	}
	maps.Copy(values, secret.StringData)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if keys[key] != "" || slices.Contains(passedOverKeys, key) || values[key] == "" || values[key] == "false" {
			continue
		}
		advice := keyAdvice[slices.IndexFunc(keyAdvice, func(pair [2]string) bool { return strings.HasPrefix(key, pair[0]) })][1]
		all = append(all, tool.Finding{Level: tool.Differs, Code: "RepositoryKey", Text: fmt.Sprintf("the key %s of %s is not honoured; %s", key, d.ID, advice)})
	}
	return all
}

// Trust is what Argo CD's ConfigMaps say of hosts.
type Trust struct {
	KnownHosts []byte
	// Certificates are by host.
	Certificates map[string][]byte
}

// Credentials returns those for a repository, with the keys of the agent's own Secrets. They may be empty.
// The repository's own Secret comes first, and its project's before one for all. Then comes the longest prefix.
func Credentials(r config.Login, secrets []corev1.Secret, trust Trust) map[string][]byte {
	var best corev1.Secret
	bestRank := 0
	for _, secret := range secrets {
		if rank := rankFor(r, secret); rank > bestRank && len(translated(secret)) > 0 {
			best, bestRank = secret, rank
		}
	}
	data := translated(best)
	if data["identity"] != nil {
		data["known_hosts"] = trust.KnownHosts
	}
	if at, err := url.Parse(r.URL); err == nil && trust.Certificates[at.Hostname()] != nil {
		data["ca.crt"] = trust.Certificates[at.Hostname()]
	}
	return data
}

// rankFor is 0 for a Secret that is not for the repository.
func rankFor(r config.Login, secret corev1.Secret) int {
	const exact = 1 << 20
	spelling := func(text string) string {
		return strings.TrimSuffix(limits.NormalURL(strings.TrimPrefix(address.Redact(strings.TrimSpace(text)), "oci://")), "/")
	}
	wanted, has, project := spelling(r.URL), spelling(string(secret.Data["url"])), string(secret.Data["project"])
	// A prefix ends with an element, or another host could begin like this one.
	isBelow := strings.HasPrefix(wanted+"/", has+"/")
	isChart := isBelow && strings.HasPrefix(r.URL, "oci://")
	switch isRepository := secret.Labels[SecretTypeLabel] == "repository"; {
	case has == "", project != "" && project != r.Project:
		return 0
	case isRepository && (has == wanted || isChart):
		return exact + 2*len(has) + min(len(project), 1)
	case !isRepository && isBelow:
		return len(has)
	default:
		return 0
	}
}

func translated(secret corev1.Secret) map[string][]byte {
	data := map[string][]byte{}
	for theirs, ours := range keys {
		if len(secret.Data[theirs]) > 0 {
			data[ours] = secret.Data[theirs]
		}
	}
	// Argo CD sends a token that has no user under this name.
	if data["password"] != nil && data["username"] == nil {
		data["username"] = []byte("x-access-token")
	}
	return data
}
