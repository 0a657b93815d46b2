package declared

import (
	"errors"
	"slices"

	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/object"
)

// A tool's own settings are part of what its objects mean, and git need not have them. A translator
// does no I/O, so it puts a Question, and is run again once the agent has the Answer.

// Question asks the cluster for a tool's settings in a namespace, or whether an account may impersonate another.
// With a Kind, written Kind.group, it asks for no settings but for the UIDs of such objects.
type Question struct {
	Tool         string `json:"tool,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	Kind         string `json:"kind,omitempty"`
	Account      string `json:"account,omitempty"`
	Impersonated string `json:"impersonated,omitempty"`
}

// Answer is what the cluster has said.
type Answer struct {
	Question
	Objects   []desired.Declaration `json:"objects,omitempty"`
	IsGranted bool                  `json:"granted,omitempty"`
	// Failure says why it has never said anything.
	Failure string `json:"failure,omitempty"`
}

// Installed is all that is known of the tools' installations. It is never changed in place, and stores keep it.
type Installed struct {
	Answers []Answer `json:"answers,omitempty"`
	// FromGit are the settings that git has had last. They outlast their removal, since a limit must not end with its tool.
	FromGit []desired.Declaration `json:"fromGit,omitempty"`
}

// ErrUnanswered is the error of a translation that needs an Answer first.
var ErrUnanswered = errors.New("the cluster has not been asked yet")

func (in *Installed) indexOf(q Question) int {
	return slices.IndexFunc(in.Answers, func(a Answer) bool { return a.Question == q })
}

// With takes in an answer. What has been found before outlasts both a failure and the object's deletion.
func (in *Installed) With(news Answer) *Installed {
	next := &Installed{Answers: slices.Clone(in.Answers), FromGit: in.FromGit}
	switch i := in.indexOf(news.Question); {
	case i < 0:
		next.Answers = append(next.Answers, news)
	case news.Failure == "" || in.Answers[i].Failure != "":
		news.Objects = Overlay(in.Answers[i].Objects, news.Objects)
		next.Answers[i] = news
	}
	return next
}

// Overlay returns the earlier declarations with the later ones in place of their namesakes, in the order of their names.
func Overlay(earlier, later []desired.Declaration) []desired.Declaration {
	all := slices.Concat(later, earlier)
	slices.SortStableFunc(all, func(a, b desired.Declaration) int { return a.ID.Compare(b.ID) })
	return slices.CompactFunc(all, func(a, b desired.Declaration) bool { return a.ID == b.ID })
}

// Ask returns an answer. Without a cluster, no settings are installed and all is granted.
func (r Request) Ask(q Question) (Answer, error) {
	in := r.Home.Installed
	if in == nil {
		return Answer{IsGranted: true}, nil
	}
	r.Notes.Questions = append(r.Notes.Questions, q)
	i := in.indexOf(q)
	if i < 0 {
		return Answer{}, ErrUnanswered
	}
	return in.Answers[i], nil
}

// Find returns the object of that name.
func (a Answer) Find(id object.ID) (desired.Declaration, bool) { return find(a.Objects, id) }

// Setting is Find for an object with a tool's settings, which is remembered once git has dropped it.
func (r Request) Setting(id object.ID) (d desired.Declaration, found bool) {
	if d, found = r.Find(id); found {
		r.Notes.Settings = append(r.Notes.Settings, id)
		return d, true
	}
	if r.Home.Installed == nil {
		return d, false
	}
	return find(r.Home.Installed.FromGit, id)
}

// Settings is Setting for all of a kind in a namespace, given as an ID without a name.
func (r Request) Settings(kind object.ID) []desired.Declaration {
	inGit := r.List(kind)
	for _, d := range inGit {
		r.Notes.Settings = append(r.Notes.Settings, d.ID)
	}
	if r.Home.Installed == nil {
		return inGit
	}
	return Overlay(slices.DeleteFunc(slices.Clone(r.Home.Installed.FromGit), func(d desired.Declaration) bool {
		return d.ID.GroupKind() != kind.GroupKind() || d.ID.Namespace != kind.Namespace
	}), inGit)
}

func find(all []desired.Declaration, id object.ID) (desired.Declaration, bool) {
	if i := slices.IndexFunc(all, func(d desired.Declaration) bool { return d.ID == id }); i >= 0 {
		return all[i], true
	}
	return desired.Declaration{}, false
}

// Notes are what a translation has asked, and the settings that it has found in git.
type Notes struct {
	Questions []Question
	Settings  []object.ID
}
