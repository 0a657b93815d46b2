package translate

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/interop/argocd/application"
	"github.com/holdfast-gitops/holdfast/object"
)

// projectsKeys is the annotation of an AppProject that names a Secret beside it, with the keys for sops that its Applications get.
const projectsKeys = object.Prefix + "decryption"

// keysAbove returns the keys that the parent may pass on. Argo CD's repo server has one set for all, and the agent's Secret stands for that.
func (t *translation) keysAbove() *config.Decryption {
	if t.Parent.Decryption != nil || t.Parent.IsLimited() {
		return t.Parent.Decryption
	}
	return &config.Decryption{Secret: t.Home.Keys, KMS: true, IsOptional: true}
}

// takeKeys keeps the platform's from a tenant's repository, into which anyone could copy an encrypted file of the platform's.
func (t *translation) takeKeys(app *application.Application) {
	u, home := &t.unit, repositoryOf(nil, t.Home)
	readsOthers := slices.ContainsFunc(app.Sources, func(s application.Source) bool { return s.Chart == "" && !home.Is(s.RepoURL, s.TargetRevision) })
	switch secret := t.project.GetAnnotations()[projectsKeys]; {
	case len(validation.IsDNS1123Subdomain(secret)) == 0:
		u.Decryption = &config.Decryption{Secret: secret, Namespace: u.Derived.Project.Namespace}
	case !u.IsLimited():
		u.Decryption = t.keysAbove()
	case !readsOthers && t.keysAbove() != nil:
		u.Decryption = new(*t.keysAbove())
		u.Decryption.IsLent = true
	}
}
