package proof

import (
	"slices"
	"strconv"
)

// MaxOffers is how many a unit keeps.
const MaxOffers = 8

// Offer is a commit that has given a unit other objects, with how far those got. A pipeline that waits for a commit goes by them.
type Offer struct {
	Commit string `json:"commit"`
	// Objects is the same for offers of the same objects.
	Objects  string   `json:"objects"`
	Progress Progress `json:"progress,omitempty"`
}

// Progress says how far an Offer has got.
type Progress int

// The values of Progress.
const (
	Unapplied Progress = iota
	WasApplied
	WasHealthy
)

// Offers are a unit's latest, oldest first. No method changes them.
type Offers []Offer

// With returns the offers once a commit has given the unit some objects.
func (o Offers) With(commit, objects string) Offers {
	if len(o) > 0 && o[len(o)-1].Objects == objects {
		return o
	}
	return append(slices.Clone(o[max(len(o)+1-MaxOffers, 0):]), Offer{Commit: commit, Objects: objects})
}

// Reached returns the offers once some objects have got so far.
func (o Offers) Reached(objects string, progress Progress) Offers {
	for i, offer := range slices.Backward(o) {
		if offer.Objects != objects {
			continue
		}
		if offer.Progress < progress {
			o = slices.Clone(o)
			o[i].Progress = progress
		}
		break
	}
	return o
}

// Reported numbers the objects, since their digest covers Secrets too.
func (o Offers) Reported() Offers {
	reported := slices.Clone(o)
	for i, offer := range o {
		reported[i].Objects = strconv.Itoa(slices.IndexFunc(o, func(other Offer) bool { return other.Objects == offer.Objects }))
	}
	return reported
}
