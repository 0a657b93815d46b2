// Package agent connects the stages under a controller-runtime manager. It feeds
// what happens to the lifecycle and carries out what that decides.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/memory"
)

// connectTimeout lets an agent that starts beside its API server wait for it.
const connectTimeout = 15 * time.Second

// ErrNotApplied is wrapped by the error of a single sync that ran, and did not
// end with git applied.
var ErrNotApplied = errors.New("not applied")

// Run holds a cluster to a repository until ctx ends, or with Options.Once
// until the first sync has. The program must call pipeline.ServeIfWorker first.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	options = options.withDefaults()
	resync, err := options.check()
	if err != nil {
		return err
	}
	memory.LeaveRoomForWorkers()
	a, err := newAgent(ctx, config, options, resync)
	if err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return a.unlessStopped(ctx, err)
	}
	mgr, err := a.newManager(config)
	if err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { a.namespace.Run(ctx) })
	// The store is loaded only by the leader, once it leads.
	outcome := make(chan error, 1)
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer stop()
		outcome <- a.lead(ctx)
		return nil
	})); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil || len(outcome) == 0 {
		return err
	}
	return <-outcome
}

// unlessStopped drops the error of a start that was asked to end.
func (a *agent) unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && !a.options.Once {
		return nil
	}
	return err
}

// connect checks that the agent can work, so that a wrong cluster or missing
// rights give one clear error instead of a watch that never lists.
func (a *agent) connect(ctx context.Context) (err error) {
	deadline, warned := time.Now().Add(connectTimeout), false
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if err = a.ensureNamespace(ctx); err == nil {
			_, err = a.client.CoreV1().ConfigMaps(a.options.Namespace).List(ctx, metav1.ListOptions{Limit: 1})
		}
		if err == nil || kube.IsRefusal(err) || a.options.Once || time.Now().After(deadline) {
			return true, nil
		}
		if !warned {
			a.log.Warn("waiting for the cluster", "server", a.config.Host, "cause", kube.Explain(err))
			warned = true
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("cannot use the cluster at %s: %w", a.config.Host, kube.Explain(err))
	}
	return nil
}

func (a *agent) ensureNamespace(ctx context.Context) error {
	namespaces := a.client.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, a.options.Namespace, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil // It may have rights in the namespace all the same.
	}
	if apierrors.IsNotFound(err) {
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.options.Namespace}}, metav1.CreateOptions{})
	}
	return client.IgnoreAlreadyExists(err)
}

func (a *agent) newManager(config *rest.Config) (manager.Manager, error) {
	lock, err := newLease(config, a.options)
	if err != nil {
		return nil, err
	}
	if a.options.LeaderElect {
		a.lease.Store(lock)
	}
	mgr, err := manager.New(kube.Tune(config), manager.Options{
		Logger:                              logr.Discard(),
		Metrics:                             metricsserver.Options{BindAddress: "0"},
		LeaderElection:                      a.options.LeaderElect,
		LeaderElectionID:                    a.options.Name,
		LeaderElectionResourceLockInterface: lock,
		LeaseDuration:                       new(leaseDuration), RenewDeadline: new(renewDeadline), RetryPeriod: new(retryPeriod),
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, err
	}
	if a.options.Once {
		return mgr, nil
	}
	mux := http.NewServeMux()
	// Neither probe fails for git or a unit: a restart would mend neither. A
	// replica that answers has reached its cluster, and so is ready to lead.
	mux.HandleFunc("GET /healthz", a.serveLiveness)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.registry, promhttp.HandlerOpts{}))
	if a.options.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	return mgr, cmp.Or(a.serve(mgr, "--listen", "probes and metrics", a.options.Listen, mux),
		a.serve(mgr, "--webhook-listen", "webhooks", a.options.WebhookListen, a.webhookHandler()))
}

func (a *agent) serve(mgr manager.Manager, flag, what, address string, handler http.Handler) error {
	if address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	a.log.Info("serving "+what, "address", listener.Addr().String())
	return mgr.Add(&manager.Server{Name: what, Listener: listener, ShutdownTimeout: new(time.Second), Server: &http.Server{
		Handler: handler, ReadTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}})
}
