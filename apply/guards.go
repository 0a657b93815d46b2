package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/internal/store"
	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/policy"
	"github.com/holdfast-gitops/holdfast/object"
)

// guards stand between one live object and its deletion. A protection is
// final: the object is released. A hold lasts until someone consents.
type guards struct {
	*operation
	survey *survey
}

// A guard returns its reason against a deletion, or "".
type guard func(*guards, context.Context) (string, error)

var (
	protections = []guard{(*guards).markedNever, (*guards).notPruned, (*guards).systemNamespace, (*guards).declaredOtherwise, (*guards).neededByAgent}
	holds       = []guard{(*guards).markedConfirm, (*guards).holdsData, (*guards).uninstalls, (*guards).ownsPrecious, (*guards).hasContents}
)

func (g *guards) first(ctx context.Context, list []guard) (string, error) {
	for _, check := range list {
		if why, err := check(g, ctx); why != "" || err != nil {
			return why, err
		}
	}
	return "", nil
}

// protection says why the object is never deleted.
func (g *guards) protection(ctx context.Context) (string, error) { return g.first(ctx, protections) }

// hold says why deleting the object needs consent. A guard that cannot tell holds.
func (g *guards) hold(ctx context.Context) string {
	why, err := g.first(ctx, holds)
	if err != nil {
		return g.explain(err).Error()
	}
	return why
}

func (g *guards) holdUnlessConsented(ctx context.Context) string {
	if removal := g.entry.Removal; removal.Approved || g.pruneWish() == policy.PruneAllow {
		return g.shelters(ctx)
	} else if why := g.hold(ctx); why != "" || removal.Bulk == "" {
		return why
	}
	return g.entry.Removal.Bulk
}

// pruneWish is the more careful of the wishes in git and on the live object,
// except that consent on the live object answers git's request for it.
func (g *guards) pruneWish() policy.Prune {
	live, _ := policy.Of(g.live)
	if live.Prune == policy.PruneAllow && g.wishes.Prune != policy.PruneNever {
		return policy.PruneAllow
	}
	return max(live.Prune, g.wishes.Prune)
}

func reasonIf(condition bool, reason string) (string, error) {
	if condition {
		return reason, nil
	}
	return "", nil
}

func (g *guards) markedNever(context.Context) (string, error) {
	return reasonIf(g.pruneWish() == policy.PruneNever, "it is marked never to be pruned")
}

func (g *guards) notPruned(context.Context) (string, error) {
	switch {
	case g.entry.Preexisting:
		return "it existed before the agent wrote to it", nil
	case g.wishes.Apply == policy.ApplySkip:
		return "it is marked to be skipped", nil
	default:
		return reasonIf(g.entry.Removal != nil && g.unit.Settings().KeepRemoved, "the unit does not prune")
	}
}

func (g *guards) systemNamespace(context.Context) (string, error) {
	name := g.entry.ID.Name
	return reasonIf(g.entry.ID.GroupKind() == kindNamespace && (name == metav1.NamespaceDefault || strings.HasPrefix(name, "kube-")),
		"it is one of Kubernetes' own namespaces")
}

// declaredOtherwise catches a kind that two API groups serve, so that a changed
// apiVersion gives the same object a new identity.
func (g *guards) declaredOtherwise(context.Context) (string, error) {
	return reasonIf(g.unit.applier.isDeclared(g.live.GetUID(), g.entry.ID), "git declares it in another API group")
}

// isDeclared reports whether an object is managed under an identity that
// differs from id in its group alone.
func (a *Applier) isDeclared(uid types.UID, id object.ID) bool {
	return slices.ContainsFunc(a.kinds.Cached().Groups(id.Kind), func(group string) bool {
		alias := id
		alias.Group = group
		u := a.owner(alias)
		if u == nil || alias == id {
			return false
		}
		e, _ := u.store.Get(alias)
		return e.Removal == nil && (e.UID == uid || e.UID == "")
	})
}

func (g *guards) markedConfirm(context.Context) (string, error) {
	return reasonIf(g.pruneWish() == policy.PruneConfirm, "it is marked to need confirmation")
}

func (g *guards) holdsData(context.Context) (string, error) {
	kind := g.entry.ID.GroupKind()
	return reasonIf(kind == kindClaim || kind == kindVolume, "it may hold data")
}

// roots are the kinds whose deletion makes another tool uninstall things.
var roots = []string{
	"HelmRelease.helm.toolkit.fluxcd.io", "Kustomization.kustomize.toolkit.fluxcd.io",
	"FluxInstance.fluxcd.controlplane.io", "ResourceSet.fluxcd.controlplane.io",
	"Application.argoproj.io", "ApplicationSet.argoproj.io",
	"RootSync.configsync.gke.io", "RepoSync.configsync.gke.io",
	"HelmChart.helm.cattle.io", "App.kappctrl.k14s.io",
}

func (g *guards) uninstalls(context.Context) (string, error) {
	return reasonIf(slices.Contains(roots, g.entry.ID.GroupKind().String()), "deleting it uninstalls what it installed")
}

// ownsPrecious holds what the garbage collector would take data down with, or
// an object that is to stay.
func (g *guards) ownsPrecious(ctx context.Context) (string, error) {
	// Its controller may not have set the owner references yet.
	retention, _, _ := unstructured.NestedString(g.live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	if templates, _, _ := unstructured.NestedSlice(g.live.Object, "spec", "volumeClaimTemplates"); retention == "Delete" && len(templates) > 0 {
		return "its PersistentVolumeClaims are deleted with it", nil
	}
	if dependant, owns := g.survey.staying(ctx)[g.live.GetUID()]; owns {
		return "it owns " + dependant.String(), nil
	}
	claims, err := g.survey.precious(ctx, g.entry.ID.Namespace)
	if apierrors.IsForbidden(err) && !isWorkload(g.entry.ID) && !isCustom(g.entry.ID) {
		return "", nil // No controller makes such an object the owner of a claim.
	}
	if err != nil {
		return "", fmt.Errorf("what it owns cannot be listed: %w", err)
	}
	claim, owns := claims[g.live.GetUID()]
	return reasonIf(owns, "it owns "+claim.String())
}

// hasContents holds a Namespace or CRD that would take other objects with it.
func (g *guards) hasContents(ctx context.Context) (string, error) {
	contents, err := g.contents(ctx)
	if err != nil {
		return "", fmt.Errorf("its contents cannot be listed: %w", cluster.Explain(err))
	}
	contents = slices.DeleteFunc(contents, func(item item) bool { return g.survey.isDoomed(ctx, item, 0) })
	return reasonIf(len(contents) > 0, "it holds "+describe(contents))
}

// shelters is the one hold that consent does not release: consent to delete a
// Namespace or CRD is none to delete an object that is marked never to be pruned.
func (g *guards) shelters(ctx context.Context) string {
	contents, _ := g.contents(ctx) // Consent does cover what cannot be listed.
	contents = slices.DeleteFunc(contents, func(item item) bool {
		wishes, _ := policy.Of(&item.ObjectMeta)
		if u := g.unit.applier.owner(item.id); u != nil && u.isSibling(g.unit) {
			if e, ok := u.store.Get(item.id); ok && u.isMarkedNever(e) {
				wishes.Prune = policy.PruneNever
			}
		}
		return wishes.Prune != policy.PruneNever || item.DeletionTimestamp != nil
	})
	why, _ := reasonIf(len(contents) > 0, "it holds "+describe(contents)+", marked never to be pruned, which no consent overrides")
	return why
}

func isHeld(e store.Entry) bool { return e.Removal != nil && e.Removal.Hold != "" }
