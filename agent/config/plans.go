package config

import (
	"errors"
	"fmt"
	"path"
)

// Plans says for which branches a cluster answers.
type Plans struct {
	Branches []string `json:"branches" doc:"Globs of their names. One also covers what is below a match, so * covers renovate/web."`
}

// Covers reports whether a branch gets a plan.
func (p Plans) Covers(branch string) bool {
	for ; len(p.Branches) > 0 && branch != "."; branch = path.Dir(branch) {
		if Selects(p.Branches, branch) {
			return true
		}
	}
	return false
}

func (p Plans) check(fleet Fleet) error {
	if fleet.URL == "" {
		return errors.New("it needs fleet, whose repository takes the answers")
	}
	for _, glob := range p.Branches {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("branches: %q is no valid glob", glob)
		}
	}
	return nil
}
