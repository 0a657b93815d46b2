package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/isolate"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

func isLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }
func isName(text string) bool  { return len(validation.IsDNS1123Subdomain(text)) == 0 }

const label = "at most 63 lower-case letters, digits and hyphens"

// checkAll takes the health checks that are in use, which pass whatever they say.
func checkAll(u Unit, written layer, inUse ...HealthCheck) error {
	if u.IsFanOut() {
		if err := files.CheckGlob(u.Path); err != nil {
			return files.Errorf(written["path"].at, "path %s: %w", u.Path, err)
		}
		sample, _ := u.InFolder("folder") // The checks below find what is wrong with it.
		sample.Name, sample.Path = u.Name, u.Path
		u = sample
	}
	return cmp.Or(check(u, written), checkHealthChecks(u, written, inUse))
}

// CheckTranslated returns what is wrong with a unit that another tool's object declares. Its error has no place.
func CheckTranslated(u Unit) error {
	if u.Path != "" && !fs.ValidPath(u.Path) {
		return files.ErrOutside
	}
	err := u.checkHealthChecksSize()
	for i := 0; err == nil && i < len(u.HealthChecks); i++ {
		err = health.Check(u.HealthChecks[i]).CheckExpressions()
	}
	// A fetched chart has its parent's source only to follow its declaration, and reads nothing there.
	reading := u
	if u.Helm != nil && u.Helm.Chart != "" {
		reading.Source = nil
	}
	return withoutPlace(cmp.Or(checkRights(u, layer{}), reading.CheckProvider(), err, checkDependencies(u.DependsOnObjects), checkDependencies(u.Derived.Awaits)))
}

func checkRights(u Unit, written layer) error {
	namespace, account, _ := strings.Cut(u.ServiceAccount, "/")
	switch {
	case !isLabel(u.Namespace):
		return files.Errorf(written["namespace"].at, "%q is no valid namespace (%s)", u.Namespace, label)
	case u.TargetNamespace != "" && !isLabel(u.TargetNamespace):
		return files.Errorf(written["targetNamespace"].at, "%q is no valid namespace (%s)", u.TargetNamespace, label)
	case u.ServiceAccount != "" && (!isLabel(namespace) || !isName(account)):
		return files.Errorf(written["serviceAccount"].at, "serviceAccount must be namespace/name")
	default:
		return nil
	}
}

func checkMetadata(u Unit, written layer) error {
	if faults := metavalidation.ValidateLabels(u.Labels, field.NewPath("labels")); len(faults) > 0 {
		return files.Errorf(written["labels"].at, "%w", faults[0])
	}
	if faults := apivalidation.ValidateAnnotations(u.Annotations, field.NewPath("annotations")); len(faults) > 0 {
		return files.Errorf(written["annotations"].at, "%w", faults[0])
	}
	return nil
}

func check(u Unit, written layer) error {
	switch {
	case !isLabel(u.Name):
		return files.Errorf(written["name"].at, "%q is no valid unit name (%s); set name", u.Name, label)
	case u.Path == "" && (u.Helm == nil || u.Helm.Chart == ""):
		return files.Errorf(written["name"].at, "unit %s needs a path or helm.chart, since no included file has a unit of that name", u.Name)
	case u.Path != "" && !fs.ValidPath(u.Path):
		return files.Errorf(written["path"].at, "%w", files.ErrOutside)
	}
	if err := cmp.Or(checkRights(u, written), checkMetadata(u, written), checkPromotion(u, written)); err != nil {
		return err
	}
	if err := checkDependencies(u.DependsOnObjects); err != nil {
		return files.Errorf(written["dependsOn"].at, "dependsOn: %w", err)
	}
	if err := u.Source.check(u); err != nil {
		return files.Errorf(written["source"].at, "source: %w", err)
	}
	if key, err := u.Helm.check(); err != nil {
		return files.Errorf(written[helmPrefix+key].at, "%s%s %w", helmPrefix, key, err)
	}
	if err := u.CheckProvider(); err != nil {
		return files.Errorf(cmp.Or(written[helmPrefix+"provider"].at, written["source"].at), "%w", err)
	}
	if err := u.Plugin.check(u); err != nil {
		return files.Errorf(written["plugin"].at, "plugin: %w", err)
	}
	if err := u.Decryption.check(); err != nil {
		return files.Errorf(written["decryption"].at, "%w", err)
	}
	return cmp.Or(checkItems(written, "ignoreFields", u.IgnoreFields),
		checkItems(written, "patches", u.Patches), checkItems(written, "varsFrom", u.VarsFrom), checkItems(written, "allowRemote", u.AllowRemote),
		checkItems(written, helmPrefix+"valuesFrom", cmp.Or(u.Helm, &Helm{}).ValuesFrom))
}

func checkItems[T interface{ check() error }](written layer, key string, items []T) error {
	for i, item := range items {
		if err := item.check(); err != nil {
			return files.Errorf(written[key].item(i), "%s: %w", key, err)
		}
	}
	return nil
}

func (s *Source) check(u Unit) error {
	switch {
	case s == nil:
		return nil
	case s.URL == "":
		return errors.New("url is missing")
	case s.Secret != "" && !isName(s.Secret):
		return errors.New("secret must be the name of a Secret")
	case s.VerifySecret != "" && !isName(s.VerifySecret):
		return errors.New("verifySecret must be the name of a Secret")
	case s.VerifySecret != "" && s.Verify != nil:
		return errors.New("give verify or verifySecret, not both")
	case s.Verify.check() != nil:
		return fmt.Errorf("verify %w", s.Verify.check())
	case u.ServiceAccount == "" && !s.Trusted:
		return errors.New("a unit with its own source needs a serviceAccount, or trusted: true to give that repository all the agent's rights")
	default:
		return nil
	}
}

func (f IgnoreFields) check() error {
	if len(f.Paths) == 0 {
		return errors.New("paths is missing")
	}
	_, err := path.Match(f.Name, "")
	for _, pointer := range f.Paths {
		err = cmp.Or(err, policy.CheckPointer(pointer))
	}
	return err
}

func checkHealthChecks(u Unit, written layer, inUse []HealthCheck) error {
	if err := u.checkHealthChecksSize(); err != nil {
		return &files.Error{Position: written["healthChecks"].at, Err: err}
	}
	for i, c := range u.HealthChecks {
		if err := health.Check(c).Validate(); err != nil && !slices.Contains(inUse, c) {
			return files.Errorf(written["healthChecks"].item(i), "healthChecks: %w", err)
		}
	}
	return nil
}

// Prepare makes a unit's checks ready to judge.
func Prepare(checks []HealthCheck, scripts ...health.Script) health.Checks {
	var all []health.Check
	for _, c := range checks {
		all = append(all, health.Check(c))
	}
	return health.Prepare(all, scripts, &isolate.Breaker{})
}

// maxHealthChecksSize bounds the time for which a unit's settings are checked.
const maxHealthChecksSize = 64 << 10

// HealthChecksSize is the length of all their expressions.
func (u Unit) HealthChecksSize() (size int) {
	for _, c := range u.HealthChecks {
		size += health.Check(c).Size()
	}
	return size
}

func (u Unit) checkHealthChecksSize() error {
	if u.HealthChecksSize() > maxHealthChecksSize {
		return fmt.Errorf("its health checks have more than the limit of %d KiB", maxHealthChecksSize>>10)
	}
	return nil
}

// dependencies turns dependsOn into names. A glob or a default never makes a
// unit depend on itself.
func (l *loader) dependencies(u Unit, written setting) ([]string, error) {
	var names []string
	for _, pattern := range u.DependsOn {
		matches := Matching(l.units, pattern)
		if len(matches) == 0 {
			items, _ := written.value.([]any)
			return nil, files.Errorf(written.item(max(slices.Index(items, any(pattern)), 0)), "dependsOn: no unit matches %q%s", pattern, prose.Hint(pattern, l.order))
		}
		if _, own := l.units[u.Name]["dependsOn"]; !own || pattern != u.Name {
			matches = slices.DeleteFunc(matches, func(name string) bool { return name == u.Name })
		}
		names = append(names, matches...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func checkCycles(units []Unit, layers map[string]layer) error {
	dependsOn, begun, done := map[string][]string{}, map[string]bool{}, map[string]bool{}
	for _, u := range units {
		dependsOn[u.Name] = u.DependsOn
	}
	var visit func(name string, chain []string) error
	visit = func(name string, chain []string) error {
		if begun[name] && !done[name] {
			cycle := slices.Concat(chain[slices.Index(chain, name):], []string{name})
			return files.Errorf(layers[name]["dependsOn"].at, "dependsOn forms a cycle: %s", strings.Join(cycle, " -> "))
		}
		begun[name] = true
		for i := 0; !done[name] && i < len(dependsOn[name]); i++ {
			if err := visit(dependsOn[name][i], append(chain, name)); err != nil {
				return err
			}
		}
		done[name] = true
		return nil
	}
	for _, u := range units {
		if err := visit(u.Name, nil); err != nil {
			return err
		}
	}
	return nil
}
