package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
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

func (t *term) fleetSource(settings config.Fleet) *sources.Source {
	options := sources.Options{URL: settings.URL, Ambient: true, Timeout: fleetTimeout, MaxDownload: fleetDownload}
	options.Credentials = func(ctx context.Context) (sources.Credentials, error) {
		secret, err := t.optionalSecret(ctx, "the credentials", settings.Secret)
		delete(secret, fleet.SigningKey)
		if err != nil || len(secret) == 0 {
			return sources.Credentials{}, err
		}
		credentials, err := sources.ParseCredentials(secret)
		return credentials, t.aboutSecret("the credentials", settings.Secret, err)
	}
	return sources.New(options)
}

func (t *term) fleetInterval(settings config.Fleet) time.Duration {
	return cmp.Or(time.Duration(settings.Interval), t.options.Interval)
}

// membership is all that a reader or a reporter is made from.
type membership struct {
	config.Fleet
	cluster string
}

func (t *term) membership() membership {
	return look(t, func(m *lifecycle.Machine) membership { return membership{m.Fleet.Settings, m.Branch.Cluster} })
}

// asMember runs a loop for as long as the agent has a fleet, and anew when its settings change.
func (t *term) asMember(ctx context.Context, rounds <-chan struct{}, start func(membership, *sources.Source) (round func())) {
	for ctx.Err() == nil {
		member := t.membership()
		if member.URL == "" {
			select {
			case <-rounds:
			case <-ctx.Done():
			}
			continue
		}
		source := t.fleetSource(member.Fleet)
		for round := start(member, source); ctx.Err() == nil && t.membership() == member; {
			round()
		}
		source.Close()
	}
}

// readReports keeps the lifecycle told of the clusters that gates name.
func (t *term) readReports(ctx context.Context) {
	t.asMember(ctx, t.readings, func(member membership, source *sources.Source) func() {
		reader, failures := fleet.NewReader(source), 0
		return func() {
			delay := t.fleetInterval(member.Fleet)
			if t.read(ctx, reader, member.Fleet) {
				failures = 0
			} else {
				delay = min(delay, time.Second<<min(failures, 10))
				failures++
			}
			pause(ctx, t.readings, readPace, delay)
		}
	})
}

func (t *term) read(ctx context.Context, reader *fleet.Reader, settings config.Fleet) (ok bool) {
	heard := lifecycle.Heard{Settings: settings}
	if globs := look(t, (*lifecycle.Machine).Awaited); len(globs) > 0 {
		keys, err := t.optionalSecret(ctx, "the clusters' keys", settings.VerifySecret)
		if err != nil {
			heard.Reading.Failure = err.Error()
		} else {
			heard.Reading = reader.Read(ctx, globs, keys, time.Now)
		}
	}
	if ctx.Err() == nil {
		t.step(heard)
	}
	return heard.Reading.Failure == ""
}

// pushReports runs beside all other work, so that a push delays none.
func (t *term) pushReports(ctx context.Context) {
	t.asMember(ctx, t.reports, func(member membership, source *sources.Source) func() {
		reporter := fleet.NewReporter(source, member.cluster, t.fleetInterval(member.Fleet))
		return func() {
			t.offerReport(ctx, reporter, member)
			pause(ctx, t.reports, reportPace, min(time.Until(reporter.Due()), sightCheck))
		}
	})
}

// pushLastReport is for an agent that ends after one sync.
func (t *term) pushLastReport(ctx context.Context) {
	if member := t.membership(); member.URL != "" {
		source := t.fleetSource(member.Fleet)
		defer source.Close()
		t.offerReport(ctx, fleet.NewReporter(source, member.cluster, t.fleetInterval(member.Fleet)), member)
	}
}

// offerReport says nothing while the agent cannot see its cluster, so that the last report goes stale.
func (t *term) offerReport(ctx context.Context, reporter *fleet.Reporter, member membership) {
	isInSight := t.detector.Listed() && t.awaitHome(ctx) == nil && t.lease.Load().isHeld()
	secret, secretErr := t.optionalSecret(ctx, "the credentials", member.Secret)
	signer, signerErr := fleet.ParseSigner(secret)
	err := cmp.Or(fleet.CheckName(member.cluster), secretErr, t.aboutSecret("the credentials", member.Secret, signerErr))
	t.mu.Lock()
	t.stepLocked(lifecycle.Sighted{IsInSight: isInSight})
	draft, now, failure := t.report(status.Watching{}).Fleet(), time.Now(), t.machine.Fleet.PushFailure
	t.mu.Unlock()
	if !isInSight {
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
	t.step(pushed)
}

// line tells the lifecycle what a feed's tracked ref contains, if a gate or a pin needs that.
func (t *term) line(ctx context.Context, feed units.Feed, source *sources.Source, head string) {
	if !look(t, func(m *lifecycle.Machine) bool { return m.NeedsLine(feed) && !m.HasLineTo(feed, head) }) {
		return
	}
	history, err := source.History(ctx)
	if ctx.Err() == nil {
		t.step(lifecycle.Lined{Feed: feed, Head: head, History: history, Err: err})
	}
}
