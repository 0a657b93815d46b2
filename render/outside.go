package render

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/address"
)

// The kinds of Data, and of a Remote.
const (
	KindSecret    = "Secret"
	KindConfigMap = "ConfigMap"

	RemoteGit   = "git"
	RemoteFile  = "file"
	RemoteChart = "chart"
)

// A Fact has one of these kinds, or that of its Data.
const (
	FactKubeVersion = "kubeVersion"
	FactAPI         = "api"
)

// ErrUnreachable is wrapped by the error for a Remote that could not be fetched.
var ErrUnreachable = errors.New("out of reach")

// Fact is something outside the tree that a render depended on.
type Fact struct {
	// Kind is ConfigMap, Secret, api, kubeVersion or plugin, or empty for a Remote.
	Kind   string `json:"kind,omitempty"`
	Name   string `json:"name,omitempty"`
	Remote Remote `json:"remote,omitzero"`
	// Value changes when the thing does. For a Remote it is the revision.
	Value   string `json:"value"`
	Version string `json:"version,omitempty"`
}

// outside asks a Job's environment, and notes the answers as facts.
type outside struct {
	Environment
	meter *meter
	facts []Fact
	// unsure is set once a question went unanswered, so that asking again may help.
	unsure bool
}

func (o *outside) note(fact Fact) {
	if !slices.Contains(o.facts, fact) {
		o.facts = append(o.facts, fact)
	}
}

func (o *outside) Doubt(err error) error {
	o.unsure = o.unsure || err != nil
	return err
}

// unreachable is a Fetcher's error, which already names the URL.
type unreachable struct{ error }

func (unreachable) Is(target error) bool { return target == ErrUnreachable }
func (u unreachable) Unwrap() error      { return u.error }

func (o *outside) Fetch(ctx context.Context, remote Remote) (Fetched, error) {
	if o.Fetcher == nil {
		return Fetched{}, unreachable{fmt.Errorf("%s is not fetched here", address.Redact(remote.URL))}
	}
	fetched, err := o.Fetcher.Fetch(ctx, remote)
	if o.Doubt(err) != nil {
		return fetched, unreachable{err}
	}
	o.note(Fact{Remote: remote, Value: fetched.Revision, Version: fetched.Version})
	fetched.Tree = metered{fetched.Tree, o.meter}
	return fetched, nil
}

// CanRead reports whether there is a cluster, or something in its place.
func (o *outside) CanRead(from Data) bool {
	_, isGiven := o.Offline.Data[Data{Kind: from.Kind, Name: from.Name}]
	return o.Cluster != nil || isGiven
}

func (o *outside) ReadData(ctx context.Context, from Data) (map[string][]byte, error) {
	if o.Cluster == nil {
		return o.Offline.Data[Data{Kind: from.Kind, Name: from.Name}], nil
	}
	data, found, err := o.Cluster.Data(ctx, from.Kind, from.Name)
	if o.Doubt(err) != nil {
		return nil, fmt.Errorf("cannot read %s %s: %w", from.Kind, from.Name, err)
	}
	for _, value := range data {
		if err := o.meter.take(len(value) + nameCost); err != nil {
			return nil, o.Doubt(err)
		}
	}
	fact := Fact{Kind: from.Kind, Name: from.Name}
	if found {
		fact.Value = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", data)))
	}
	if o.note(fact); !found && !from.Optional {
		if strings.Contains(from.Name, "/") {
			return nil, fmt.Errorf("%s %s %w", from.Kind, from.Name, ErrAbsent)
		}
		return nil, fmt.Errorf("%s %s %w in the agent's namespace", from.Kind, from.Name, ErrAbsent)
	}
	return data, nil
}

func (o *outside) Capabilities(ctx context.Context) (Capabilities, error) {
	served, err := o.Cluster.Capabilities(ctx)
	if o.Doubt(err) != nil {
		return served, fmt.Errorf("cannot read the cluster's APIs: %w", err)
	}
	o.note(Fact{Kind: FactKubeVersion, Value: served.KubeVersion})
	return served, nil
}

// CheckAPI refuses to call a kind absent whose API is down: a chart would drop its
// objects, and they would be pruned.
func (o *outside) CheckAPI(served Capabilities, api string) error {
	if slices.Contains(served.Down, path.Dir(api)) {
		return o.Doubt(fmt.Errorf("the chart asks whether the cluster has %s, and that API is not answering", api))
	}
	o.note(Fact{Kind: FactAPI, Name: api, Value: strconv.FormatBool(slices.Contains(served.APIVersions, api))})
	return nil
}

// Serves reports whether a cluster has any of some APIs, and makes that a fact of a finished render.
func (in *Inputs) Serves(ctx context.Context, cluster Cluster, apis []string) (bool, error) {
	served, err := cluster.Capabilities(ctx)
	if err != nil {
		return false, fmt.Errorf("cannot read the cluster's APIs: %w", err)
	}
	o := outside{facts: in.Facts}
	for _, api := range apis {
		if slices.Contains(served.Down, api) {
			return false, fmt.Errorf("the API %s is not answering", api)
		}
		o.note(Fact{Kind: FactAPI, Name: api, Value: strconv.FormatBool(slices.Contains(served.APIVersions, api))})
	}
	in.Facts = o.facts
	return slices.ContainsFunc(apis, func(api string) bool { return slices.Contains(served.APIVersions, api) }), nil
}

// Outdated reports whether any fact is no longer so. What cannot be checked
// counts as unchanged, and is named in the error.
func (in Inputs) Outdated(ctx context.Context, env Environment) (bool, error) {
	var errs []error
	for _, fact := range in.Facts {
		now := &outside{Environment: env, meter: newLooseMeter(ctx)}
		err := now.askAgain(ctx, fact)
		if !now.unsure && !slices.Contains(now.facts, fact) {
			return true, nil
		}
		if now.unsure {
			errs = append(errs, err)
		}
	}
	return false, errors.Join(errs...)
}

func (o *outside) askAgain(ctx context.Context, fact Fact) (err error) {
	switch {
	case fact.Kind == "":
		_, err = o.Fetch(ctx, fact.Remote)
	case fact.Kind == FactPlugin:
		_, err = o.DescribePlugin(ctx, fact.Name)
	case o.Cluster == nil:
	case fact.Kind == KindSecret || fact.Kind == KindConfigMap:
		_, err = o.ReadData(ctx, Data{Kind: fact.Kind, Name: fact.Name})
	default:
		var served Capabilities
		if served, err = o.Capabilities(ctx); err == nil && fact.Kind == FactAPI {
			err = o.CheckAPI(served, fact.Name)
		}
	}
	return err
}
