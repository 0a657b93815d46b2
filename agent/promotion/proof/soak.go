package proof

import (
	"cmp"
	"slices"
)

// times are closed spans, in order and apart.
type times []Span

// and returns the times that both have.
func (t times) and(other times) (both times) {
	for _, a := range t {
		for _, b := range other {
			if common := (Span{max(a.Start, b.Start), min(a.End, b.End)}); common.Start < common.End {
				both = append(both, common)
			}
		}
	}
	return both
}

// without cuts the times at a span, even at one of no length.
func (t times) without(cut Span) (left times) {
	for _, s := range t {
		for _, piece := range []Span{{s.Start, min(s.End, cut.Start)}, {max(s.Start, cut.End), s.End}} {
			if piece.Start < piece.End {
				left = append(left, piece)
			}
		}
	}
	return left
}

func (t times) last() Span {
	if len(t) == 0 {
		return Span{}
	}
	return t[len(t)-1]
}

// index answers questions about a Timeline whose clock is stopped.
type index struct {
	Timeline
	stays map[Part]times
	// values has all parts that the unit has had, by their keys.
	values map[Key][]Part
}

// newIndex takes whether the unit is healthy now. If it is not, its present run proves nothing meanwhile.
func newIndex(t Timeline, isWell bool) *index {
	x := &index{Timeline: t, stays: map[Part]times{}, values: map[Key][]Part{}}
	if !isWell && len(t.Runs) > 0 {
		x.Voids = append(slices.Clip(t.Voids), Void{Span: Span{t.Present().Start, t.Clock}})
	}
	for _, stay := range slices.SortedFunc(slices.Values(t.Stays), func(a, b Stay) int { return cmp.Compare(a.Start, b.Start) }) {
		span := Span{stay.Start, cmp.Or(stay.End, t.Clock)}
		for _, part := range stay.Parts {
			earlier := x.stays[part]
			if earlier == nil {
				x.values[part.Key()] = append(x.values[part.Key()], part)
			}
			if earlier.last().End <= span.Start {
				x.stays[part] = append(earlier, span)
			}
		}
	}
	return x
}

func (x *index) always() times { return times{{0, x.Clock}} }

// absent returns the times in which the unit is known to have had no value for a key.
func (x *index) absent(key Key) times {
	left := times{{x.Forgotten, x.Clock}}
	for _, part := range x.values[key] {
		for _, span := range x.stays[part] {
			left = left.without(span)
		}
	}
	return left
}

// healthy returns those of some times that count.
func (x *index) healthy(t times) times {
	for _, void := range x.Voids {
		t = t.without(void.Span)
	}
	return t
}

// hasSoaked reports whether one of some times was healthy for so long, without a break.
func (x *index) hasSoaked(t times, soak Tick) bool {
	return slices.ContainsFunc(x.healthy(t), func(s Span) bool { return s.End-s.Start >= max(soak, healthyTick) })
}

// voidAtEnd returns the void in which some times end, if they do.
func (x *index) voidAtEnd(t times) (found Void, isFound bool) {
	for _, void := range x.Voids {
		if end := t.last().End; void.Start < end && end <= void.End && !found.IsRollback {
			found, isFound = void, true
		}
	}
	return found, isFound
}

// Known returns the parts that are not new to a unit: those that it has, and the tags that it has run well.
func (t Timeline) Known() Content {
	x, known := newIndex(t, true), t.ContentOf(t.Present())
	for part, when := range x.stays {
		if part.Key().Is(Tag) && x.hasSoaked(when, 0) {
			known[part] = ""
		}
	}
	return known
}
