// Package plans lets a cluster say what a branch would do to it, before the merge. A branch is not trusted:
// it is rendered with nothing that git does not have in plain text, and tried with the rights of the tracked ref.
package plans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/rehearsal"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/sources"
)

// Version is that of the format.
const Version = 1

const (
	branchPrefix = "plan/"
	fileName     = "plans.json"
	// maxSteps bounds one plan, and maxText a sentence in it.
	maxSteps = 500
	maxText  = 500
)

// Book is all of one cluster's plans.
type Book struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	Plans   []Plan `json:"plans"`
}

// Plan says what merging one commit into another would do. It has no value from the cluster.
type Plan struct {
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	Base   string `json:"base,omitempty"`
	// Failure says why there is nothing more.
	Failure string `json:"failure,omitempty"`
	Steps   []Step `json:"steps,omitempty"`
	// Omitted counts the steps past the limit, of which ordinary ones go first.
	Omitted int    `json:"omitted,omitempty"`
	Waits   []Wait `json:"waits,omitempty"`
	// Problems are units that would not render, and Skipped those of which nothing is known.
	Problems []string `json:"problems,omitempty"`
	Skipped  []string `json:"skipped,omitempty"`
}

// Step is what would become of one object.
type Step struct {
	Unit   string           `json:"unit"`
	Action rehearsal.Action `json:"action"`
	Object object.ID        `json:"object"`
	Why    string           `json:"why,omitempty"`
	// Unchecked says why the server was not asked.
	Unchecked string `json:"unchecked,omitempty"`
}

// Wait is a gate that a unit's change would meet.
type Wait struct {
	Unit string `json:"unit"`
	For  string `json:"for"`
}

// IsFleets reports whether a branch is one that agents write, for a fleet that shares its repository with the manifests.
func IsFleets(branch string) bool {
	_, isReport := fleet.ClusterOf(branch)
	return isReport || strings.HasPrefix(branch, branchPrefix)
}

// Push replaces the cluster's plans. The signer may be nil.
func (b Book) Push(ctx context.Context, to *sources.Source, signer ssh.Signer) error {
	b.Version = Version
	content, err := json.Marshal(b)
	if err == nil {
		_, err = to.Replace(ctx, sources.Replacement{Branch: branchPrefix + b.Cluster, File: fileName, Content: append(content, '\n'), Time: time.Now(), Signer: signer})
	}
	return err
}

// parse returns an error that completes "its answer".
func parse(cluster string, content []byte) (b Book, err error) {
	switch err := json.Unmarshal(content, &b); {
	case err != nil:
		return Book{}, errors.New("is not valid")
	case b.Version != Version:
		return Book{}, fmt.Errorf("has the format %d, and this program reads %d", b.Version, Version)
	case b.Cluster != cluster:
		return Book{}, errors.New("is that of another cluster")
	default:
		return b, nil
	}
}
