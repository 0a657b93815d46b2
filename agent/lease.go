package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// A leader writes for renewDeadline after a renewal, and a standby waits for
// leaseDuration. It looks every 2.2 retryPeriods at most.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 1500 * time.Millisecond
)

// lease watches the election go by, so that each write can ask whether this
// replica still leads. The election itself notices a loss only some time later,
// which is too late for a process that was frozen.
type lease struct {
	resourcelock.Interface
	log *slog.Logger

	mu      sync.Mutex
	holder  string
	renewed time.Time
	// failedAt is when a failure was last logged.
	failedAt time.Time
}

func newLease(config *rest.Config, o Options) (*lease, error) {
	config = kube.Tune(config)
	config.Timeout = renewDeadline / 2
	client, err := coordinationv1.NewForConfig(config)
	name, _ := os.Hostname() // It only helps people to tell the holders apart.
	identity := name + "_" + strings.ToLower(rand.Text()[:8])
	// A standby passes webhook calls on to this address.
	if host, port, err := net.SplitHostPort(o.WebhookListen); err == nil {
		if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
			host = os.Getenv("POD_IP")
		}
		if host != "" {
			identity += "@" + net.JoinHostPort(host, port)
		}
	}
	return &lease{log: o.Logger, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name}, Client: client, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}, err
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	held, raw, err := l.Interface.Get(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.holder = held.HolderIdentity
	} else if !apierrors.IsNotFound(err) {
		l.noteFailure(err)
	}
	return held, raw, err
}

func (l *lease) Create(ctx context.Context, held resourcelock.LeaderElectionRecord) error {
	return l.note(held, l.Interface.Create(ctx, held))
}

func (l *lease) Update(ctx context.Context, held resourcelock.LeaderElectionRecord) error {
	return l.note(held, l.Interface.Update(ctx, held))
}

func (l *lease) note(held resourcelock.LeaderElectionRecord, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.holder, l.renewed, l.failedAt = held.HolderIdentity, held.RenewTime.Time, time.Time{}
	} else if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.noteFailure(err)
	}
	return err
}

// noteFailure logs what the election itself keeps quiet about, once a minute.
func (l *lease) noteFailure(err error) {
	if time.Since(l.failedAt) > time.Minute && !errors.Is(err, context.Canceled) {
		l.log.Warn("cannot take part in the election", "lease", l.Describe(), "cause", kube.Explain(err))
		l.failedAt = time.Now()
	}
}

// isHeld is true without an election.
func (l *lease) isHeld() bool {
	if l == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holder == l.Identity() && time.Since(l.renewed) < renewDeadline
}

// leaderAddress returns where another replica that leads takes webhook calls, or "".
func (l *lease) leaderAddress() string {
	if l == nil {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, address, _ := strings.Cut(l.holder, "@"); l.holder != l.Identity() {
		return address
	}
	return ""
}
