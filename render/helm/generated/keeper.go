package generated

import (
	"cmp"
	"slices"
	"strings"
)

// keeper gives generated fields their live values.
type keeper struct {
	// known maps what was generated just now to what the cluster has in its place.
	known map[string]string
	// newNames are those of objects whose very name is generated.
	newNames []string
}

func (f *field) hasSecret() bool { return f.a != f.b && !f.isAnnotation() }
func (f *field) isChanged() bool { return f.liveRecipe != "" && f.liveRecipe != f.recipe }

// agreesWithLive reports whether the live field has all lines that are not generated.
func (f *field) agreesWithLive() bool {
	sample, live := strings.Split(f.a, "\n"), strings.Split(f.live.text, "\n")
	return !slices.ContainsFunc(strings.Split(f.text, "\n"), func(line string) bool { return slices.Contains(sample, line) && !slices.Contains(live, line) })
}

func (k *keeper) learn(f *field) {
	switch {
	case f.live == nil:
	case f.hasSecret():
		for _, s := range spansOf(f.text, f.a, f.b) {
			if found, ok := s.find(f.live.text); ok && k.known[s.text] == "" {
				k.known[s.text] = found
			}
		}
	case !f.isChanged():
		k.known[f.text] = f.live.text
	}
}

// settle gives a field its value, and reports false if that leaves a change out.
func (k *keeper) settle(f *field) bool {
	switch {
	case f.isLookedUp:
	case slices.ContainsFunc(k.newNames, func(name string) bool { return strings.Contains(f.text, name) }):
	case f.live != nil && !f.isChanged() && (f.liveRecipe != "" || !f.hasSecret() && f.agreesWithLive()):
		f.set(f.live.value)
	case !f.hasSecret():
		if known, ok := k.known[f.text]; ok && f.live == nil {
			f.set(known)
		}
	default:
		return k.splice(f)
	}
	return true
}

// splice puts the live secrets into a field that is new or has changed around them.
func (k *keeper) splice(f *field) bool {
	spans := spansOf(f.text, f.a, f.b)
	text, complete := f.text, len(spans) > 0 && (f.live == nil || !spans[0].whole)
	for _, s := range slices.Backward(spans) {
		known, ok := k.known[s.text]
		if complete = complete && ok; ok {
			text = text[:s.start] + known + text[s.start+len(s.text):]
		}
	}
	if f.live != nil && !complete {
		changed := f.isChanged()
		f.set(f.live.value)
		f.recipe = cmp.Or(f.liveRecipe, f.recipe)
		return !changed
	}
	if text != f.text {
		f.set(text)
	}
	return true
}
