package translate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-gitops/holdfast/apply/ignore"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/interop/flux"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	gitRepository    = "GitRepository"
	ociRepository    = "OCIRepository"
	helmRepository   = "HelmRepository"
	helmChart        = "HelmChart"
	externalArtifact = "ExternalArtifact"
)

// repositorySpec has the fields of all three kinds of repository.
type repositorySpec struct {
	URL                string      `json:"url"`
	Ref                ref         `json:"ref"`
	Interval           string      `json:"interval"`
	Suspend            bool        `json:"suspend"`
	SecretRef          reference   `json:"secretRef"`
	CertSecretRef      reference   `json:"certSecretRef"`
	Provider           string      `json:"provider"`
	Verify             *verifySpec `json:"verify"`
	ServiceAccountName string      `json:"serviceAccountName"`
	Insecure           bool        `json:"insecure"`
	Include            []include   `json:"include"`
	Ignore             string      `json:"ignore"`
	SparseCheckout     []string    `json:"sparseCheckout"`
	LayerSelector      struct {
		MediaType string `json:"mediaType"`
	} `json:"layerSelector"`
}

type ref struct {
	Branch       string `json:"branch"`
	Tag          string `json:"tag"`
	SemVer       string `json:"semver"`
	SemVerFilter string `json:"semverFilter"`
	Name         string `json:"name"`
	Commit       string `json:"commit"`
	Digest       string `json:"digest"`
}

// inGit and inRegistry keep Flux's order of precedence, and its defaults. In git a tag goes before a range, whatever its docs say.
func (r ref) inGit() string {
	return cmp.Or(r.Commit, r.Name, prefixed("refs/tags/", r.Tag), prefixed("semver:", r.SemVer), "refs/heads/"+cmp.Or(r.Branch, "master"))
}

func (r ref) inRegistry() string {
	return cmp.Or(r.Digest, prefixed("semver:", r.SemVer), r.Tag, "latest")
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func (s repositorySpec) secret(namespace string) string {
	return config.JoinSecrets(config.Elsewhere(namespace, s.SecretRef.Name), config.Elsewhere(namespace, s.CertSecretRef.Name))
}

// registry is blank for a repository in git, or with an index.
func (s repositorySpec) registry() config.Registry {
	if !strings.HasPrefix(s.URL, "oci://") {
		return config.Registry{}
	}
	return config.Registry{IsPlain: s.Insecure, TagFilter: s.Ref.SemVerFilter}
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// checkNames keeps a name from leading to another namespace.
func checkNames(secrets ...string) error {
	for _, name := range secrets {
		if name != "" && !isName(name) {
			return fmt.Errorf("%q is no name of a Secret", name)
		}
	}
	return nil
}

// locate returns the source that a reference in a namespace stands for.
func (t *translation) locate(to reference, namespace string) (object.ID, error) {
	id := object.ID{Group: sourceGroup, Kind: to.Kind, Namespace: cmp.Or(to.Namespace, namespace), Name: to.Name}
	switch {
	case to.Kind == "" || to.Name == "":
		return id, errors.New("its source needs a kind and a name")
	case to.Kind == "Bucket":
		return id, fmt.Errorf("%s cannot be read; push its files as an OCI artifact, and use an OCIRepository", id)
	case id.Namespace != namespace && t.lockdown.noCrossNamespace:
		return id, fmt.Errorf("%s is in another namespace, which Flux's --no-cross-namespace-refs forbids", id)
	default:
		return id, nil
	}
}

func (t *translation) find(id object.ID) (desired.Declaration, error) {
	d, found, err := t.findSource(id)
	if !found {
		return d, fmt.Errorf("%s %w by any unit; if it is only in the cluster, commit it", id, declared.ErrUndeclared)
	}
	return d, err
}

func (t *translation) repository(id object.ID) (spec repositorySpec, err error) {
	d, err := t.find(id)
	if err != nil {
		return spec, err
	}
	return t.repositoryIn(d)
}

func (t *translation) repositoryIn(d desired.Declaration) (spec repositorySpec, err error) {
	id := d.ID
	spec, err = decode[repositorySpec](t, d)
	t.takePullSecret(id, &spec)
	at, invalid := address.Parse(spec.URL)
	if invalid == nil && at.IsLocal() {
		invalid = errors.New("it must be an https://, http://, ssh:// or oci:// URL")
	}
	if invalid != nil && err == nil {
		err = fmt.Errorf("%s at %s: spec.url: %w", id, d.At, invalid)
	}
	if invalid := ignore.CheckRegexp(spec.Ref.SemVerFilter); invalid != nil {
		err = cmp.Or(err, fmt.Errorf("%s at %s: spec.ref.semverFilter: %w", id, d.At, invalid))
	}
	if spec.Insecure && spec.cloud() != "" {
		err = cmp.Or(err, fmt.Errorf("%s at %s: the agent's cloud identity is not sent without TLS; take out insecure or provider", id, d.At))
	}
	return spec, cmp.Or(err, checkNames(spec.SecretRef.Name, spec.CertSecretRef.Name))
}

// takeFiles gives the unit its source, as Flux packs it.
func (t *translation) takeFiles(to reference, namespace string) error {
	id, err := t.locate(to, namespace)
	switch {
	case err != nil:
		return err
	case id.Kind == externalArtifact:
		return t.takeArtifact(id)
	case id.Kind != gitRepository && id.Kind != ociRepository:
		return fmt.Errorf("%s has no files", id)
	}
	view := &t.unit.Derived.Render.View
	view.Ignores = true
	if _, isFound, _ := t.findSource(id); !isFound && isBootstraps(id) {
		t.unit.Source = nil
		return nil
	}
	spec, err := t.repository(id)
	if spec.URL == "" {
		return err
	}
	view.Patterns, view.Only = spec.Ignore, spec.SparseCheckout
	t.unit.Suspended = t.unit.Suspended || spec.Suspend
	source := &config.Source{URL: spec.URL, Ref: spec.Ref.inGit(), Secret: spec.secret(id.Namespace), Provider: spec.cloud(), Registry: spec.registry()}
	var unverifiable error
	if id.Kind == ociRepository {
		source.Ref, source.Layer = spec.Ref.inRegistry(), cmp.Or(spec.LayerSelector.MediaType, "*")
		source.Verify, unverifiable = t.inRegistry(spec.Verify, id.Namespace)
	} else {
		source.Verify, unverifiable = spec.Verify.inGit(id.Namespace)
	}
	notIncluded := t.takeIncludes(spec.Include, id)
	if t.isOwn(id, source) {
		t.unit.Source = nil
		return cmp.Or(t.refusalOfOwn(id), notIncluded)
	}
	t.unit.Source = source
	return cmp.Or(err, unverifiable, notIncluded, takeDuration(&source.Interval, id.String()+": interval", spec.Interval))
}

func isBootstraps(id object.ID) bool {
	return id.Namespace == flux.Namespace && id.Name == flux.Namespace
}

// isOwn reports whether a source is the agent's own repository. It is also if Flux was
// bootstrapped from the agent's folder under another URL, since the agent then follows a copy.
func (t *translation) isOwn(id object.ID, source *config.Source) bool {
	if t.isSyncs(id) {
		return true
	}
	if t.Home.IsAt(source.URL) {
		return t.Home.Follows(source.Ref) || t.Home.IsCheckout && (isBootstraps(id) || t.isRootsSource(id))
	}
	isCopy := t.isRootsSource(id)
	if isCopy && t.ID == Root && t.Home.URL != "" {
		t.unit.Notices = append(t.unit.Notices, fmt.Sprintf("%s has the URL %s, and the agent's repository stands in for it", id, address.Redact(source.URL)))
	}
	return isCopy
}

// isRootsSource reports whether Flux reads the agent's folder from a source.
func (t *translation) isRootsSource(id object.ID) bool {
	d, _ := t.Find(Root)
	spec, _ := declared.Spec[kustomizationSpec](d.JSON)
	from := spec.SourceRef
	isSame := from.Kind == id.Kind && from.Name == id.Name && cmp.Or(from.Namespace, Root.Namespace) == id.Namespace
	return isSame && inSource(spec.Path) == inSource(t.Home.Path)
}

// refusalOfOwn passes over the fields that only say how the agent's own repository is reached. The agent's flags say that.
func (t *translation) refusalOfOwn(id object.ID) error {
	d, _, err := t.findSource(id)
	spec, _ := declared.Spec[repositorySpec](d.JSON)
	if spec.Verify != nil && gitModes[spec.Verify.Mode] != gitModes[""] {
		t.unit.Notices = append(t.unit.Notices, fmt.Sprintf("%s: spec.verify.mode is not followed for the agent's own repository, where what the ref points at must be signed", id))
	}
	if spec.Verify != nil && !t.Home.IsVerified && !t.Home.IsCheckout {
		return fmt.Errorf("%s at %s: spec.verify %w: it is the agent's own repository, so give the agent --verify-secret or --verify-identity", id, d.At, declared.ErrRefused)
	}
	return err
}

type chartSpec struct {
	Chart                    string      `json:"chart"`
	Version                  string      `json:"version"`
	SourceRef                reference   `json:"sourceRef"`
	Interval                 string      `json:"interval"`
	ReconcileStrategy        string      `json:"reconcileStrategy"`
	ValuesFiles              []string    `json:"valuesFiles"`
	IgnoreMissingValuesFiles bool        `json:"ignoreMissingValuesFiles"`
	Suspend                  bool        `json:"suspend"`
	Verify                   *verifySpec `json:"verify"`
}

func (t *translation) takeChartSpec(spec chartSpec, namespace string) error {
	u := &t.unit
	u.Derived.Render.Chart.Defaults, u.Derived.Render.Chart.OptionalDefaults = spec.ValuesFiles, spec.IgnoreMissingValuesFiles
	u.Suspended = u.Suspended || spec.Suspend
	if spec.Chart == "" {
		return errors.New("the chart has no name")
	}
	if spec.SourceRef.Kind != helmRepository {
		if spec.Verify != nil {
			return errors.New("only a chart from a registry can have spec.verify; put that on its source")
		}
		u.Path = inSource(spec.Chart)
		if spec.ReconcileStrategy != "Revision" {
			u.Notices = append(u.Notices, "a change to its chart in git is applied at once, and does not wait for a new version in Chart.yaml")
		}
		t.takeLogins(cmp.Or(spec.SourceRef.Namespace, namespace))
		return t.takeFiles(spec.SourceRef, namespace)
	}
	u.Helm.Chart = spec.Chart
	id, err := t.locate(spec.SourceRef, namespace)
	if err != nil {
		return err
	}
	repository, err := t.repository(id)
	u.Helm.Repo, u.Helm.Secret = repository.URL, repository.secret(id.Namespace)
	// As in Flux, a repository with an index has no use for one.
	if strings.HasPrefix(repository.URL, "oci://") {
		u.Helm.Provider, u.Helm.Registry = repository.cloud(), repository.registry()
	}
	verify, unverifiable := t.inRegistry(spec.Verify, namespace)
	u.Helm.Verify = verify
	if spec.Version != "*" {
		u.Helm.Version = spec.Version
	}
	// A suspended repository keeps its index, so that a range stays at its version.
	_, notExact := semver.StrictNewVersion(strings.TrimPrefix(spec.Version, "v"))
	u.Suspended = u.Suspended || repository.Suspend && notExact != nil
	return cmp.Or(err, unverifiable, takeDuration(&u.Helm.Interval, "the chart's interval", cmp.Or(spec.Interval, repository.Interval)))
}

// takeLogins lets a chart's dependencies be fetched with the Secrets of the HelmRepositories beside its source.
func (t *translation) takeLogins(namespace string) {
	for _, d := range t.List(object.ID{Group: sourceGroup, Kind: helmRepository, Namespace: namespace}) {
		spec, err := declared.Spec[repositorySpec](d.JSON)
		if secret := spec.secret(namespace); err == nil && secret != "" && checkNames(spec.SecretRef.Name, spec.CertSecretRef.Name) == nil {
			t.unit.Derived.Logins = append(t.unit.Derived.Logins, config.Remote{Prefix: spec.URL, Secret: secret})
		}
	}
}

func (t *translation) takeChartRef(to reference) error {
	id, err := t.locate(to, t.ID.Namespace)
	if err != nil {
		return err
	}
	switch id.Kind {
	case ociRepository:
		d, err := t.find(id)
		if err != nil {
			return err
		}
		return t.takeRegistryChart(d)
	case externalArtifact:
		return t.takeArtifactChart(id)
	case helmChart:
		d, err := t.find(id)
		if err != nil {
			return err
		}
		spec, err := decode[chartSpec](t, d)
		return cmp.Or(err, t.takeChartSpec(spec, id.Namespace))
	default:
		return fmt.Errorf("%s is no chart", id)
	}
}

// takeInlineRegistry is for a release whose chart is written as the OCIRepository that Flux would make of it.
func (t *translation) takeInlineRegistry() error {
	release, _ := declared.Spec[struct { // Its faults have been reported.
		Chart json.RawMessage `json:"chart"`
	}](t.JSON)
	id := object.ID{Group: sourceGroup, Kind: ociRepository, Namespace: t.ID.Namespace, Name: t.ID.Name}
	return t.takeRegistryChart(desired.Declaration{ID: id, At: t.At, JSON: release.Chart})
}

func (t *translation) takeRegistryChart(d desired.Declaration) error {
	spec, err := t.repositoryIn(d)
	u, id := &t.unit, d.ID
	u.Helm.Chart, u.Helm.Secret = strings.TrimSuffix(spec.URL, "/"), spec.secret(id.Namespace)
	switch r := spec.Ref; {
	case r.Digest != "":
		u.Helm.Chart += "@" + r.Digest
	case r.SemVer != "":
		u.Helm.Version, u.Derived.ChartIsArtifact = r.SemVer, true
	default:
		u.Helm.Chart += ":" + strings.ReplaceAll(r.inRegistry(), "+", "_")
	}
	u.Suspended = u.Suspended || spec.Suspend
	u.Derived.Render.Chart.DigestInVersion = !t.lockdown.noDigestTracking
	verify, unverifiable := t.inRegistry(spec.Verify, id.Namespace)
	u.Helm.Verify, u.Helm.Provider, u.Helm.Registry = verify, spec.cloud(), spec.registry()
	return cmp.Or(err, unverifiable, takeDuration(&u.Helm.Interval, id.String()+": interval", spec.Interval))
}
