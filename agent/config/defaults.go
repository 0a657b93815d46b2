package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/render"
)

const valuesFromKey = helmPrefix + "valuesFrom"

// defaultsFor returns the defaults that reach a unit. One with an account gets none of the platform's Secrets and ConfigMaps.
// withheld has the variables and values that it therefore lacks, unless its own entry says what it should have.
func (l *loader) defaultsFor(unit layer) (given, withheld layer) {
	if cmp.Or(unit["source"].node, l.defaults["source"].node) != nil {
		return l.defaults.without("decryption", "varsFrom", "allowRemote", "helm"), nil
	}
	given = maps.Clone(l.defaults)
	if unit["helm"].node == nil && l.defaults[helmPrefix+"chart"].node == nil {
		// A folder that cannot be read fails its render.
		if isChart, _ := l.files.Exists(path.Join(unit.text("path"), "Chart.yaml")); !isChart {
			given = given.without("helm")
		}
	}
	if l.settingOf(unit, "plugin").node != nil {
		given = given.without("helm", "exclude", "vars", "varsFrom")
	}
	if account, _ := l.settingOf(unit, "serviceAccount").value.(string); account == "" {
		return given, nil
	}
	withheld = layer{}
	if s, isSet := given["varsFrom"]; isSet && unit["varsFrom"].value == nil {
		withheld["varsFrom"] = s
	}
	if s, isSet := given[valuesFromKey]; isSet && unit[valuesFromKey].value == nil {
		withheld["helm"], withheld[valuesFromKey] = given["helm"], s
	}
	for _, key := range []string{"decryption", "varsFrom", valuesFromKey, helmPrefix + "secret"} {
		delete(given, key)
	}
	if remotes, isSet := given["allowRemote"]; isSet {
		given["allowRemote"] = withoutLogins(remotes)
	}
	return given, withheld
}

// withoutLogins leaves of an allowRemote only the prefixes.
func withoutLogins(remotes setting) setting {
	items, _ := remotes.value.([]any)
	prefixes := slices.Clone(items)
	for i, item := range items {
		if fields, isLong := item.(map[string]any); isLong {
			prefixes[i] = fields["prefix"]
		}
	}
	remotes.value = prefixes
	return remotes
}

// Withheld is what defaults would give a unit, if it had no account.
type Withheld struct {
	// Inputs are the ConfigMaps and Secrets with variables and values.
	Inputs []render.Data
	// Advice is a sentence with its place.
	Advice string
}

func (l layer) describe(u Unit) Withheld {
	var sources Unit
	_ = decode(l.values(), &sources) // The file's shape has been checked.
	sources.Path, sources.Name = u.Path, u.Name
	if !u.IsFanOut() {
		sources.replaceDir(path.Base(cmp.Or(sources.Path, sources.Name)))
	}
	keys := sortedKeys(l.without("helm"))
	if sources.Helm != nil {
		keys = append(keys, valuesFromKey)
	}
	return Withheld{
		Inputs: sources.DataSources(),
		Advice: fmt.Sprintf("%s: unit %s has a serviceAccount, so it does not get %s from defaults; name in its own entry what it should have, or write an empty list there",
			l[keys[0]].at, u.Name, prose.List(keys, len(keys))),
	}
}

// Check returns an error if the unit, with the settings that it runs with, uses what is withheld.
// Rendered without its variables or values, it would write other objects and say that all is well.
func (w Withheld) Check(running Unit) error {
	if slices.ContainsFunc(w.Inputs, running.Uses) {
		return errors.New(w.Advice)
	}
	return nil
}
