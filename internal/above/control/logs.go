package control

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/internal/below/cluster"
	"github.com/holdfast-gitops/holdfast/internal/below/health"
	"github.com/holdfast-gitops/holdfast/internal/below/kinds"
	"github.com/holdfast-gitops/holdfast/object"
)

// Replicas mostly fail alike, and one line can be of any length.
const (
	maxPodsShown = 3
	maxLogBytes  = 256 << 10
)

// Log is the end of what one container of a failing pod has printed.
type Log struct {
	// Of is the unit's object that the pod belongs to.
	Of        object.ID `json:"of"`
	Pod       string    `json:"pod"`
	Container string    `json:"container,omitempty"`
	// Cause is what the pod's status says is wrong.
	Cause string `json:"cause,omitempty"`
	// Previous is set if the text is from before the container's last restart.
	Previous bool   `json:"previous,omitempty"`
	Text     string `json:"text"`
	// Unread says why there is no text.
	Unread string `json:"unread,omitempty"`
}

// Logs returns those of the failing pods of objects that are not healthy, hooks among them.
func (c *Client) Logs(ctx context.Context, objects []Object, lines int64) ([]Log, error) {
	logs := []Log{}
	for _, o := range objects {
		pods, err := c.failingPods(ctx, o)
		if err != nil {
			return nil, fmt.Errorf("cannot list the pods of %s: %w", o.ID, cluster.Explain(err))
		}
		for _, pod := range pods[:min(len(pods), maxPodsShown)] {
			logs = append(logs, c.logsOf(ctx, o.ID, &pod, lines)...)
		}
	}
	return logs, nil
}

func (c *Client) failingPods(ctx context.Context, o Object) ([]corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: o.pods}
	if o.GroupKind() == kinds.Pod {
		options.FieldSelector = "metadata.name=" + o.Name
	}
	hasPods := o.Namespace != "" && options.LabelSelector+options.FieldSelector != ""
	if o.Health == object.Healthy || !hasPods {
		return nil, nil
	}
	pods, err := c.CoreV1().Pods(o.Namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return health.Ailing(pods.Items), nil
}

func (c *Client) logsOf(ctx context.Context, of object.ID, pod *corev1.Pod, lines int64) (logs []Log) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := container.State.Terminated
		hasRun := container.State.Waiting == nil || container.LastTerminationState.Terminated != nil
		if container.Ready || !hasRun || ended != nil && ended.ExitCode == 0 {
			continue
		}
		// A container that has just started again has not yet said what went wrong.
		l := Log{Of: of, Pod: pod.Name, Container: container.Name, Cause: health.OfPod(pod), Previous: ended == nil && container.RestartCount > 0}
		options := &corev1.PodLogOptions{Container: l.Container, Previous: l.Previous, TailLines: &lines, LimitBytes: new(int64(maxLogBytes))}
		result := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx)
		if err := result.Error(); err != nil {
			l.Unread = cluster.Explain(err).Error()
		} else {
			text, _ := result.Raw() // It has no error.
			l.Text = string(text)
		}
		logs = append(logs, l)
	}
	if len(logs) == 0 {
		return []Log{{Of: of, Pod: pod.Name, Cause: health.OfPod(pod), Unread: "none of its containers has run and failed"}}
	}
	return logs
}
