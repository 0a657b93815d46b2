package apply

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// No pod is watched. The cause of ill health is looked up once that has lasted a
// moment, and again ever less often, for the few objects that a status names.
const (
	firstLookUp    = 2 * time.Second
	maxLookUpPause = time.Minute
	// newWordsLookUp bounds the wait when only the wording changes, which some controllers do at every turn.
	newWordsLookUp = 10 * time.Second
	lookUpPatience = 5 * time.Second
	maxDiagnosed   = 3
	maxPodsRead    = 200
)

// inquest is the search for why one object is ill.
type inquest struct {
	cause string
	// due is when to look next, and pause how long after the last look that is.
	due   time.Time
	pause time.Duration
}

// after returns the inquest once the object has been seen again.
func (i inquest) after(before, now seen, at time.Time) inquest {
	isSameTry := before.uid == now.uid && before.digest == now.digest
	switch {
	case now.gone || now.health.State == object.Healthy:
		return inquest{}
	case isSameTry && before.health == now.health:
		return i
	case isSameTry && before.health.State == now.health.State && before.health.Awaits == now.health.Awaits:
		if soon := at.Add(newWordsLookUp); soon.Before(i.due) {
			i.due = soon
		}
		return i
	case !isSameTry:
		i.cause = ""
	}
	// What has failed, or was ill before the agent started, is reported with its cause from the first.
	i.due, i.pause = at.Add(firstLookUp), firstLookUp
	if now.health.State == object.Degraded || before.version == "" && now.isOld {
		i.due = at
	}
	return i
}

func (i inquest) explain(reason string) string {
	if i.cause == "" || strings.Contains(reason, i.cause) {
		return reason
	}
	return reason + ": " + i.cause
}

// Diagnose looks up why the objects that the last Status found ill are so. It reports whether
// Status now says more, and when to call again, if ever. It is for the agent, and is no part of the stable API.
func (u *Unit) Diagnose(ctx context.Context, urgency health.Urgency) (learnt bool, again time.Duration) {
	ailing := *cmp.Or(u.ailing.Load(), new([]object.ID))
	for _, id := range ailing[max(len(ailing)-maxDiagnosed, 0):] {
		s := u.sightOf(id)
		if s.inquest.due.IsZero() || s.health.Awaits != health.Cluster {
			continue
		}
		isDue := urgency == health.AtOnce || !time.Now().Before(s.inquest.due)
		if isDue && u.lookUpCause(ctx, id) {
			learnt = true
			u.wakeWaiters(id)
		}
		again = sooner(again, max(time.Until(u.sightOf(id).inquest.due), time.Millisecond))
	}
	return learnt, again
}

// lookUpCause reports whether it has found another cause than was known.
func (u *Unit) lookUpCause(ctx context.Context, id object.ID) (learnt bool) {
	before := u.sightOf(id)
	if before.inquest.due.IsZero() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpPatience)
	defer cancel()
	cause, err := causeOf(ctx, u.setup.Load().client, id.Namespace, before.seen)
	if apierrors.IsForbidden(err) && before.pods != "" {
		cause, err = "the unit may not list pods and events, which would say why", nil
	}
	u.updateSight(id, func(s *sight) {
		if s.inquest.due.IsZero() || s.uid != before.uid || s.digest != before.digest {
			return
		}
		s.inquest.pause = min(2*s.inquest.pause, maxLookUpPause)
		s.inquest.due = time.Now().Add(s.inquest.pause)
		// A Job that gives up may delete its pods, and what they showed still holds.
		isStillTrue := cause == "" && s.health.State == object.Degraded
		if err == nil && !isStillTrue {
			learnt, s.inquest.cause = cause != s.inquest.cause, cause
		}
	})
	return learnt
}

// causeOf asks an object's pods, then the warnings about the newest ill one, then those about the object.
func causeOf(ctx context.Context, client *kube.Client, namespace string, s seen) (string, error) {
	var ailing []corev1.Pod
	if s.pods != "" && namespace != "" {
		pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: s.pods, Limit: maxPodsRead})
		if err != nil {
			return "", err
		}
		ailing = health.Ailing(pods.Items)
	}
	for _, pod := range ailing {
		if cause := health.OfPod(&pod); cause != "" {
			return "pod " + pod.Name + ": " + cause, nil
		}
	}
	if len(ailing) > 0 {
		warning, err := newestWarning(ctx, client, namespace, ailing[0].UID)
		if err != nil || warning != "" {
			return "pod " + ailing[0].Name + ": " + warning, err
		}
	}
	return newestWarning(ctx, client, cmp.Or(namespace, metav1.NamespaceDefault), s.uid)
}

func newestWarning(ctx context.Context, client *kube.Client, namespace string, about types.UID) (string, error) {
	events, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(about)})
	if err != nil {
		return "", err
	}
	return health.OfWarnings(events.Items), nil
}
