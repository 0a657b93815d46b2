package record

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const (
	eventBacklog = 1000
	// eventGrace is how long Run goes on to send the backlog.
	eventGrace = 3 * time.Second
)

// Event is a Kubernetes Event.
type Event struct {
	// About is the object. If it is left zero, that is the record of Unit.
	About           corev1.ObjectReference
	Unit            string
	Warning         bool
	Reason, Message string
}

// Events sends Events in the background. Unlike client-go's broadcaster it
// sends its backlog before it stops, which a single sync needs.
type Events struct {
	client  corev1client.EventsGetter
	records *Client
	backlog chan Event
}

// NewEvents returns an Events that sends nothing until it is run.
func NewEvents(client corev1client.EventsGetter, records *Client) *Events {
	return &Events{client: client, records: records, backlog: make(chan Event, eventBacklog)}
}

// Add queues an Event, or drops it if the backlog is full.
func (e *Events) Add(event Event) {
	select {
	case e.backlog <- event:
	default:
	}
}

// Run sends Events until ctx ends.
func (e *Events) Run(ctx context.Context) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(eventGrace, cancel) })()
	for {
		select {
		case event := <-e.backlog:
			e.send(sending, event)
		case <-ctx.Done():
			if len(e.backlog) == 0 || sending.Err() != nil {
				return
			}
		}
	}
}

// send makes one attempt: whatever an Event says is in a record and the log too.
func (e *Events) send(ctx context.Context, event Event) {
	if event.About.Name == "" {
		event.About = e.records.reference(ctx, event.Unit)
	}
	namespace, kind, now := event.About.Namespace, corev1.EventTypeNormal, metav1.Now()
	if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	_, _ = e.client.Events(namespace).Create(ctx, &corev1.Event{ // An Event is best effort: the record and the log say the same.
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "holdfast-"},
		InvolvedObject: event.About,
		Type:           kind, Reason: event.Reason, Message: prose.Line(event.Message, MaxLine),
		Source:         corev1.EventSource{Component: "holdfast"},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
}
