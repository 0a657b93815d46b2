package cli

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/internal/address"
)

func clusterOf(loaded config.Config, units []*explore.Unit) fleet.Cluster {
	c := fleet.Cluster{Name: loaded.Cluster.Name, File: loaded.File, Reports: loaded.Fleet.URL != "", URL: address.Redact(loaded.Fleet.URL), Units: map[string]fleet.Gate{}}
	for _, u := range units {
		c.Units[u.Name] = fleet.Gate{After: u.Gate(), At: cmp.Or(loaded.GatesAt[u.Name], u.At), IsDeclared: u.IsDeclared()}
		c.MayHaveMore = c.MayHaveMore || u.Skipped != "" || u.Err != nil
	}
	return c
}

// checkGates adds to a survey the gates that can never open. The clusters that they name may lie outside its folder.
func (w *workspace) checkGates(ctx context.Context, s *survey, at place) {
	if !slices.ContainsFunc(s.units, func(u surveyed) bool { return u.Gate() != nil }) {
		return
	}
	own, all := s.clusters, *s
	if path.Clean(at.path) != "." || w.cluster != "" || len(w.read) > 0 {
		// Those two flags are about one cluster.
		given := w.standIns
		w.cluster, w.read, at.path = "", nil, "."
		all = w.allUnits(ctx, at)
		w.standIns = given
	}
	others := slices.DeleteFunc(slices.Clone(all.clusters), func(c fleet.Cluster) bool {
		return slices.ContainsFunc(own, func(mine fleet.Cluster) bool { return mine.File == c.File })
	})
	topology := slices.Concat(own, others)
	// A configuration that cannot be read may be of any cluster.
	if len(all.faults) > 0 {
		topology = append(topology, fleet.Cluster{Reports: true})
	}
	problems, notices := topology.Check(len(own))
	s.faults, s.notices = append(s.faults, problems...), append(s.notices, notices...)
}
