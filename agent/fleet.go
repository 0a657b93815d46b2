package agent

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/promotion"
	"github.com/holdfast-gitops/holdfast/agent/promotion/fleet"
	"github.com/holdfast-gitops/holdfast/agent/status"
	"github.com/holdfast-gitops/holdfast/agent/units"
	"github.com/holdfast-gitops/holdfast/sources"
)

const (
	// reportPace is the least time between two reports.
	reportPace = time.Second
	// readPace is that between two readings that units ask for.
	readPace = 100 * time.Millisecond
	// sightCheck bounds the time in which a lost sight of the cluster goes unnoticed.
	sightCheck = 5 * time.Second
	// recallAttempts are made at a start, before the units without a gate do without the cluster's last report.
	recallAttempts = 5
	// These bound one exchange with the fleet's repository.
	fleetTimeout  = time.Minute
	fleetDownload = 256 << 20
)

// signal asks for one more round of a loop.
func signal(rounds chan<- struct{}) {
	select {
	case rounds <- struct{}{}:
	default:
	}
}

// pause waits for at least one time, and then for a signal until another has passed.
func pause(ctx context.Context, rounds <-chan struct{}, least, most time.Duration) {
	due := time.After(most)
	select {
	case <-time.After(least):
	case <-ctx.Done():
	}
	select {
	case <-rounds:
	case <-due:
	case <-ctx.Done():
	}
}

func (s *session) fleetSource(settings config.Fleet) *sources.Source {
	options := sources.Options{URL: settings.URL, Ambient: true, Timeout: fleetTimeout, MaxDownload: fleetDownload}
	options.Credentials = func(ctx context.Context) (sources.Credentials, error) {
		secret, err := s.optionalSecret(ctx, "the credentials", settings.Secret)
		delete(secret, fleet.SigningKey)
		if err != nil || len(secret) == 0 {
			return sources.Credentials{}, err
		}
		credentials, err := sources.ParseCredentials(secret)
		return credentials, s.aboutSecret("the credentials", settings.Secret, err)
	}
	return sources.New(options)
}

func (s *session) fleetInterval(settings config.Fleet) time.Duration {
	return cmp.Or(time.Duration(settings.Interval), s.options.Interval)
}

// membership is all that a reader or a reporter is made from.
type membership struct {
	config.Fleet
	cluster string
}

func (s *session) membership() membership {
	return look(s, func(m *lifecycle.Machine) membership { return membership{m.Promoter.Settings, m.Branch.Cluster} })
}

// asMember runs a loop for as long as the agent has a fleet, and anew when its settings change.
func (s *session) asMember(ctx context.Context, rounds <-chan struct{}, start func(membership, *sources.Source) (round func())) {
	for ctx.Err() == nil {
		member := s.membership()
		if member.URL == "" {
			select {
			case <-rounds:
			case <-ctx.Done():
			}
			continue
		}
		source := s.fleetSource(member.Fleet)
		for round := start(member, source); ctx.Err() == nil && s.membership() == member; {
			round()
		}
		source.Close()
	}
}

// readReports keeps the lifecycle told of the clusters that gates name.
func (s *session) readReports(ctx context.Context) {
	s.asMember(ctx, s.readings, func(member membership, source *sources.Source) func() {
		reader, failures := fleet.NewReader(source), 0
		return func() {
			delay := s.fleetInterval(member.Fleet)
			isRecalled := s.recall(ctx, source, member, failures < recallAttempts)
			if s.read(ctx, reader, member.Fleet) && isRecalled {
				failures = 0
			} else {
				delay = min(delay, time.Second<<min(failures, 10))
				failures++
			}
			pause(ctx, s.readings, readPace, delay)
		}
	})
}

func (s *session) hasRecalled() bool {
	return look(s, func(m *lifecycle.Machine) bool { return m.Promoter.Memory == promotion.MemoryRead })
}

// recall reads the cluster's own last report, once, before a push replaces that.
func (s *session) recall(ctx context.Context, source *sources.Source, member membership, mayPass bool) (ok bool) {
	if s.hasRecalled() {
		return true
	}
	var recalled lifecycle.Recalled
	if fleet.CheckName(member.cluster) == nil {
		keys, keysErr := s.optionalSecret(ctx, "the clusters' keys", member.VerifySecret)
		signer, signerErr := s.signerOf(ctx, member)
		if err := cmp.Or(keysErr, signerErr); err != nil {
			recalled.Failure = err.Error() // A unit may be about to bring the Secret.
		} else {
			own := fleet.OwnKeys(member.cluster, keys, signer)
			reading := fleet.NewReader(source).Read(ctx, []string{member.cluster}, own, time.Now)
			recalled = lifecycle.Recalled{Last: promotion.Recollection{Member: reading.Members[member.cluster], IsSigned: own != nil}, Failure: reading.Failure, MayPass: mayPass}
		}
	}
	if ctx.Err() != nil {
		return false
	}
	s.step(recalled)
	if recalled.Failure != "" {
		s.step(lifecycle.Pushed{Failure: recalled.Failure})
	}
	signal(s.reports)
	return recalled.Failure == ""
}

func (s *session) signerOf(ctx context.Context, member membership) (ssh.Signer, error) {
	secret, err := s.optionalSecret(ctx, "the credentials", member.Secret)
	if err != nil {
		return nil, err
	}
	signer, err := fleet.ParseSigner(secret)
	return signer, s.aboutSecret("the credentials", member.Secret, err)
}

func (s *session) read(ctx context.Context, reader *fleet.Reader, settings config.Fleet) (ok bool) {
	heard := lifecycle.Heard{Settings: settings}
	if globs := look(s, func(m *lifecycle.Machine) []string { return m.Promoter.Upstreams() }); len(globs) > 0 {
		keys, err := s.optionalSecret(ctx, "the clusters' keys", settings.VerifySecret)
		if err != nil {
			heard.Reading.Failure = err.Error()
		} else {
			heard.Reading = reader.Read(ctx, globs, keys, time.Now)
		}
	}
	if ctx.Err() == nil {
		s.step(heard)
	}
	return heard.Reading.Failure == ""
}

// pushReports runs beside all other work, so that a push delays none.
func (s *session) pushReports(ctx context.Context) {
	s.asMember(ctx, s.reports, func(member membership, source *sources.Source) func() {
		reporter := fleet.NewReporter(source, member.cluster, s.fleetInterval(member.Fleet))
		return func() {
			s.offerReport(ctx, reporter, member)
			pause(ctx, s.reports, reportPace, min(time.Until(reporter.Due()), sightCheck))
		}
	})
}

// pushLastReport is for an agent that ends after one sync.
func (s *session) pushLastReport(ctx context.Context) {
	if member := s.membership(); member.URL != "" {
		source := s.fleetSource(member.Fleet)
		defer source.Close()
		s.offerReport(ctx, fleet.NewReporter(source, member.cluster, s.fleetInterval(member.Fleet)), member)
	}
}

// offerReport says nothing while the agent cannot see its cluster, so that the last report goes stale.
func (s *session) offerReport(ctx context.Context, reporter *fleet.Reporter, member membership) {
	isInSight := s.detector.Listed() && s.awaitNamespace(ctx) == nil && s.lease.Load().isHeld()
	signer, signerErr := s.signerOf(ctx, member)
	err := cmp.Or(fleet.CheckName(member.cluster), signerErr)
	s.mu.Lock()
	s.stepLocked(lifecycle.Sighted{IsInSight: isInSight})
	draft, now, failure := s.report(status.Watching{}).Fleet(), time.Now(), s.engine.Promoter.PushFailure
	s.mu.Unlock()
	if !isInSight || !s.hasRecalled() {
		return
	}
	isNews := err != nil && err.Error() != failure
	if err == nil {
		isNews, err = reporter.Offer(ctx, draft, signer, now)
	}
	if !isNews || ctx.Err() != nil {
		return
	}
	var pushed lifecycle.Pushed
	if err != nil {
		pushed.Failure = err.Error()
	}
	s.step(pushed)
}

// readHistory tells the lifecycle what a feed's tracked ref contains, if a gate or a pin needs that.
func (s *session) readHistory(ctx context.Context, feed units.Feed, source *sources.Source, head string) {
	if !look(s, func(m *lifecycle.Machine) bool { return m.NeedsHistory(feed, head) }) {
		return
	}
	history, err := source.History(ctx)
	if ctx.Err() == nil {
		s.step(lifecycle.HistoryRead{Feed: feed, Head: head, History: history, Err: err})
	}
}
