// Package config reads holdfast.yaml.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

const (
	// FileName is the file that Load looks for.
	FileName = "holdfast.yaml"
	// RootUnit is the name of the unit in that file's own folder.
	RootUnit = "root"

	apiVersion = "holdfast.dev/v1"
	kind       = "Config"
)

// File is the shape of holdfast.yaml. A field's doc tag describes it in the
// JSON Schema, and its enum tag lists the values that it may have.
type File struct {
	APIVersion string     `json:"apiVersion" enum:"holdfast.dev/v1" doc:"The version of this file's format."`
	Kind       string     `json:"kind" enum:"Config" doc:"What this file is."`
	Include    []string   `json:"include" doc:"Files to read first. Units of the same name merge, and this file wins."`
	PruneLimit PruneLimit `json:"pruneLimit" doc:"Holds a commit that deletes more than both of these."`
	Defaults   Unit       `json:"defaults" doc:"Settings for every unit."`
	Units      []Unit     `json:"units" doc:"Sets of objects that are rendered, applied and reported together."`
}

// PruneLimit holds a commit that deletes more than both of its fields allow.
type PruneLimit struct {
	Count   int `json:"count" doc:"A number of objects."`
	Percent int `json:"percent" doc:"A share of a unit's objects, or of all."`
}

// Unit is one unit's settings. In a Config they are complete: paths are
// relative to the repository's root, and defaults are filled in.
type Unit struct {
	Name         string         `json:"name,omitempty" doc:"A DNS label. The default is the last element of the path."`
	Path         string         `json:"path,omitempty" doc:"A folder, or a glob for one unit per folder, relative to this file."`
	Namespace    string         `json:"namespace,omitempty" doc:"The namespace of objects that name none."`
	Exclude      []string       `json:"exclude,omitempty" doc:"Gitignore patterns for files that a plain folder leaves out."`
	Prune        bool           `json:"prune,omitempty" doc:"Whether objects that leave git are deleted."`
	OnError      string         `json:"onError,omitempty" enum:"stop,continue" doc:"Whether an invalid object stops the whole commit."`
	Drift        string         `json:"drift,omitempty" enum:"repair,report" doc:"What to do about a change made by hand."`
	IgnoreFields []IgnoreFields `json:"ignoreFields,omitempty" doc:"Fields that are set at creation and then left to others."`
}

// IgnoreFields leaves some fields of some objects to others.
type IgnoreFields struct {
	Kind  string   `json:"kind,omitempty" doc:"The objects' kind. The default is every kind."`
	Name  string   `json:"name,omitempty" doc:"The objects' name, or a glob. The default is every name."`
	Paths []string `json:"paths" doc:"JSON pointers, in which * stands for any key or item."`
}

// Digest changes whenever a setting does.
func (u Unit) Digest() string {
	encoded, _ := json.Marshal(u) // The type always encodes.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// Config is all that a repository asks of an agent.
type Config struct {
	// File is the holdfast.yaml that was read, or empty if there is none.
	File       string
	PruneLimit PruneLimit
	Units      []Unit
}

func defaultUnit() Unit {
	return Unit{Namespace: "default", Prune: true, OnError: "stop", Drift: "repair"}
}

var defaultPruneLimit = PruneLimit{Count: 10, Percent: 30}
