package units

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/units/declared"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// translated is a declaration's unit, and all that it was made from.
type translated struct {
	declaration desired.Declaration
	// parent is the digest of its settings, and found has the answers to the translator's questions.
	parent string
	found  map[object.ID]desired.Declaration
	listed map[object.ID][]desired.Declaration
	notes  declared.Notes

	apiVersion string
	unit       declared.Unit
	err        error
	// cost is what it counts against the budget for settings.
	cost int
	// digest is that of the settings under this name and with these dependencies.
	digest    string
	digestFor []string
}

func (s *resolution) translate(c claim) *translated {
	t := s.memo[c.identity()]
	if t == nil || !s.stillHolds(t, c) {
		t = s.translateAfresh(c)
	}
	s.kept[c.identity()] = t
	return t
}

func (s *resolution) stillHolds(t *translated, c claim) bool {
	for id, before := range t.found {
		if now, _ := s.find(c, id); !now.Says(before) || t.err != nil && now.At != before.At {
			return false
		}
	}
	for kind, before := range t.listed {
		if !slices.EqualFunc(s.list(c, kind), before, desired.Declaration.Says) {
			return false
		}
	}
	return t.parent == c.by.Said.Digest && t.declaration.Says(c.Declaration)
}

func (s *resolution) translateAfresh(c claim) *translated {
	t := &translated{declaration: c.Declaration, parent: c.by.Said.Digest, found: map[object.ID]desired.Declaration{}, listed: map[object.ID][]desired.Declaration{}}
	t.apiVersion = cmp.Or(manifest.Parse(c.JSON).GetAPIVersion(), kinds.Unit.Group+"/v1")
	parent := c.by.Said.Unit
	request := declared.Request{Declaration: c.Declaration, Parent: parent, Home: s.home, Notes: &t.notes}
	request.Find = func(id object.ID) (desired.Declaration, bool) {
		found, ok := s.find(c, id)
		t.found[id] = found.Declaration
		return found.Declaration, ok
	}
	request.List = func(kind object.ID) []desired.Declaration {
		t.listed[kind] = s.list(c, kind)
		return t.listed[kind]
	}
	translate := declared.Own
	if tool := translators.ToolOf(c.ID); tool != "" {
		translate = translators.ByTool[tool].Translate
	}
	t.unit, t.err = translate(request)
	if !c.hasValidNamespace() {
		t.err = errors.New("its namespace is not valid")
	}
	heedAnnotations(&t.unit, c.Declaration)
	t.cost = costOf(t.unit.Unit, parent)
	// A glob's folders have the settings of whoever wrote the glob.
	if t.err == nil && c.ID.GroupKind() != kinds.Folder {
		t.err = settleAccount(&t.unit, request)
	}
	if t.err == nil && c.ID.GroupKind() != kinds.Folder {
		t.unit.Unit, t.err = confine(t.unit.Unit, parent, c.ID.Namespace)
	}
	if t.err != nil {
		// What it says of pruning may be the very part that cannot be read.
		if errors.Is(t.err, declared.ErrElsewhere) {
			t.unit.Removal = declared.Keep
		}
		if t.unit.Prune == config.PruneNothing {
			t.unit.Removal = cmp.Or(t.unit.Removal, declared.Keep)
		}
		t.unit.Unit = standIn(t.unit.Unit, parent, c.ID)
	}
	t.unit.Derived.Render.Secrets = c.Secrets
	secrets := redact.Values{}
	for _, secret := range c.Secrets {
		secrets.Add(secret)
	}
	if t.err != nil {
		t.err = secrets.Error(t.err)
	}
	return t
}

// heedAnnotations lets what protects an object protect the unit that it declares.
func heedAnnotations(u *declared.Unit, d desired.Declaration) {
	options, _ := policy.Of(manifest.Parse(d.JSON)) // A faulty wish asks for consent.
	switch options.PruneIf(true) {
	case policy.PruneNever:
		u.Removal = declared.Keep
	case policy.PruneConfirm:
		u.NeedsConsent = true
	case policy.PruneDefault, policy.PruneAllow:
	}
	if options.Apply == policy.ApplySkip {
		u.Suspended, u.Notices = true, append(u.Notices, "it asks not to be applied, so its unit is suspended")
	}
}

// standIn returns settings for a unit that cannot run. They only say which deletions it holds.
func standIn(partial, parent config.Unit, id object.ID) config.Unit {
	u := config.Default()
	u.Name = cmp.Or(partial.Name, path.Base(id.Name))
	u.Derived.Name, u.Source, u.ServiceAccount = u.Name, parent.Source, parent.ServiceAccount
	if !parent.IsConfined() && partial.Name != "" && config.CheckTranslated(config.Unit{Namespace: u.Namespace, ServiceAccount: partial.ServiceAccount}) == nil {
		u.Source, u.ServiceAccount = partial.Source, partial.ServiceAccount
	}
	return u
}

func (t *translated) digestOf(spec Spec) string {
	key := append([]string{spec.Name}, spec.DependsOn...)
	if !slices.Equal(key, t.digestFor) {
		t.digest, t.digestFor = spec.Digest(), key
	}
	return t.digest
}
