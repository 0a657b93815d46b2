// Soak runs the agent under commits, reverts, pins, hand edits and outages, and then checks that
// the cluster equals git, that nothing was recreated, and that nothing has grown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

var (
	length = flag.Duration("for", 20*time.Minute, "how long to run")
	seed   = flag.Uint64("seed", 1, "the seed of the choices")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	r, err := rig.Start(ctx)
	if err == nil {
		s := &soak{Rig: r, Workload: sandbox.Workload{Apps: 25, Namespace: rig.Namespace, Fleet: true}, random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
		err = s.run(ctx)
	}
	r.Stop()
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
	fmt.Println("The cluster equals git, no object has a new UID, and nothing has grown.")
}

type soak struct {
	*rig.Rig
	sandbox.Workload
	agent    *rig.Agent
	random   *rand.Rand
	revision string
	counts   map[string]int
	samples  []sample
	// firstUIDs are those of the objects that are declared throughout.
	firstUIDs map[string]types.UID
}

func (s *soak) run(ctx context.Context) (err error) {
	if err := errors.Join(s.commitFirst(ctx), s.restartAgent(ctx)); err != nil {
		return err
	}
	defer func() { s.agent.Kill() }()
	staging, err := s.StartAgent(ctx, "--name=staging", "--path=staging", "--interval=1s", "--cache-dir="+s.File("staging-cache"))
	if err != nil {
		return err
	}
	defer staging.Kill()
	if err := s.agent.AwaitApplied(ctx, s.revision); err != nil {
		return err
	}
	s.firstUIDs, err = s.uids(ctx)
	maps.DeleteFunc(s.firstUIDs, func(name string, _ types.UID) bool { return strings.Contains(name, "passing-") })
	began := time.Now()
	for second := 1; err == nil && time.Since(began) < *length; second++ {
		// One process lives through the last two thirds, since a kill would hide a leak.
		err = s.step(ctx, second, time.Since(began) < *length/3)
		select {
		case <-time.After(time.Until(began.Add(time.Duration(second) * time.Second))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if s.GitDown.Store(false); err != nil {
		return err
	}
	fmt.Println("It has made:", s.counts)
	return errors.Join(s.unpin(ctx), s.checkCluster(ctx), s.checkFlat())
}

func (s *soak) step(ctx context.Context, second int, mayKill bool) error {
	err := s.commit(ctx, second)
	if second%3 == 0 {
		s.editByHand(ctx)
	}
	switch second % 70 {
	case 38:
		err = errors.Join(err, s.pin(ctx, "left"))
	case 48:
		err = errors.Join(err, s.pin(ctx, ""))
	case 44, 54:
		err = errors.Join(err, s.unpin(ctx))
	}
	if s.GitDown.Store(second%70 >= 62); second%70 == 62 {
		s.counts["git outages"]++
	}
	switch {
	case second%170 == 0:
		s.counts["API server restarts"]++
		s.StopAPIServer()
		err = errors.Join(err, s.StartAPIServer(ctx))
	case second%70 == 30:
		// A later commit would cover up one that was missed.
		s.counts["comparisons"]++
		err = errors.Join(err, s.checkCluster(ctx))
	case mayKill && s.random.IntN(25) == 0:
		s.counts["agent kills"]++
		err = errors.Join(err, s.restartAgent(ctx))
	case !mayKill && second%5 == 0:
		err = errors.Join(err, s.sample(ctx))
	}
	return err
}

func (s *soak) restartAgent(ctx context.Context) (err error) {
	if s.agent != nil {
		s.agent.Kill()
	}
	s.agent, err = s.StartAgent(ctx, "--interval=1s", "--resync=@every 5m")
	return err
}
