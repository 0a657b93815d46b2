// Package notify reports changes of state to chats, webhooks and git hosts. It
// never makes its caller wait.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"

	"github.com/holdfast-gitops/holdfast/internal/memo"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

const (
	backlog  = 1000
	attempts = 12
	// With these, the attempts span about twenty minutes.
	firstRetry, lastRetry = time.Second, 5 * time.Minute
	maxRetryAfter         = time.Hour
	requestTimeout        = 15 * time.Second
	// stopTimeout is how long Close goes on to send the backlog.
	stopTimeout = 2 * time.Second
)

// Options says who speaks. All fields are required.
type Options struct {
	Agent, Repo string
	// Secret reads one with an account's rights, or with the agent's if that is empty.
	Secret func(ctx context.Context, account, name string) (map[string][]byte, error)
	// Done is called when a notification has been delivered, or given up.
	Done func(config.Notification, error)
}

// Notifier has a queue for each receiver, so that one that is down delays no other.
type Notifier struct {
	options Options
	client  *http.Client
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	queues map[receiver]*queue
	// apps keep their tokens until those expire.
	apps memo.Map[app, *ghinstallation.Transport]
}

type receiver struct{ kind, secret, declared string }

type queue struct {
	// events has first that which is being delivered.
	events []event
	Listener
}

type event struct {
	Change
	time time.Time
	// labels are those of the target that has asked for it.
	labels map[string]string
}

// New returns a Notifier. Close it when done.
func New(options Options) *Notifier {
	ctx, stop := context.WithCancel(context.Background())
	return &Notifier{options: options, ctx: ctx, stop: stop, queues: map[receiver]*queue{}, client: &http.Client{
		Timeout: requestTimeout,
		// The token must not follow one.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Send queues a change for the targets that it concerns, once for each receiver.
func (n *Notifier) Send(targets []config.Notification, c Change) {
	n.mu.Lock()
	defer n.mu.Unlock()
	told := map[receiver]bool{}
	for _, to := range targets {
		key := receiverOf(to)
		q := cmp.Or(n.queues[key], &queue{Listener: Listener{}})
		if told[key] || !q.Hears(to, c) {
			continue
		}
		told[key], n.queues[key] = true, q
		if len(q.events) > backlog {
			n.options.Done(to, fmt.Errorf("%d others are still waiting", backlog))
			continue
		}
		if q.events = append(q.events, event{c, time.Now(), to.Declared.Labels}); len(q.events) == 1 {
			first := q.events[0]
			n.running.Go(func() { n.drain(to, first) })
		}
	}
}

func receiverOf(to config.Notification) receiver {
	d := to.Declared
	return receiver{to.Type, to.Secret, fmt.Sprintf("%q %q %t %t", d.Reader, d.Values, d.IsUnsigned, d.RefersToKeys)}
}

// drain delivers a receiver's events until none is left.
func (n *Notifier) drain(to config.Notification, first event) {
	for e, hasMore := first, true; hasMore; {
		if err := n.deliver(to, e); n.ctx.Err() == nil {
			n.options.Done(to, err)
		}
		if e, hasMore = n.next(receiverOf(to)); hasMore {
			n.sleep(pace[to.Type])
		}
	}
}

// next drops the event that is done. It forgets a receiver that is owed nothing, since tenants can name any number over time.
func (n *Notifier) next(key receiver) (e event, found bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	q := n.queues[key]
	if q.events = q.events[1:]; len(q.events) > 0 {
		return q.events[0], true
	}
	if q.events = nil; len(q.Listener) == 0 {
		delete(n.queues, key)
	}
	return e, false
}

// Close gives what is queued a moment to go out. No Send may follow.
func (n *Notifier) Close() {
	defer time.AfterFunc(stopTimeout, n.stop).Stop()
	n.running.Wait()
	n.stop()
}

func (n *Notifier) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-n.ctx.Done():
	}
}

func (n *Notifier) deliver(to config.Notification, e event) error {
	for attempt, delay := 1, firstRetry; ; attempt, delay = attempt+1, min(2*delay, lastRetry) {
		after, again, err := n.try(to, e)
		if !again || attempt == attempts || n.ctx.Err() != nil {
			return err
		}
		n.sleep(max(delay, after))
	}
}

// try returns errors without the URL, which is the secret of a chat's webhook.
func (n *Notifier) try(to config.Notification, e event) (after time.Duration, again bool, err error) {
	keys, err := n.keysOf(to)
	if err != nil {
		return 0, true, err // Its Secret may come with the same commit.
	}
	request, err := n.request(to, keys, e)
	if err != nil {
		_, again = errors.AsType[passing](err)
		return 0, again, fmt.Errorf("%s: %w", nameOf(to), err)
	}
	reply, err := n.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, true, failed.Err
	} else if err != nil {
		return 0, true, err
	}
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // The status code says most.
	_ = reply.Body.Close()
	after = retryAfter(reply.Header.Get("Retry-After"))
	if code := slackRefusal(body); to.Type == "slack" && code != "" {
		return after, slices.Contains(passingAtSlack, code), fmt.Errorf("%s answered %s", nameOf(to), code)
	}
	if reply.StatusCode/100 == 2 || to.Type == "gitlab" && hasStatusAlready(reply.StatusCode, body) {
		return 0, false, nil
	}
	again = after > 0 || reply.StatusCode >= 500 || slices.Contains([]int{http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusConflict}, reply.StatusCode)
	return after, again, fmt.Errorf("%s answered %d %s", nameOf(to), reply.StatusCode, http.StatusText(reply.StatusCode))
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	at, _ := http.ParseTime(header) // Without a time, the usual delay counts.
	return min(max(time.Until(at), 0), maxRetryAfter)
}
