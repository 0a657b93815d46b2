package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/apply/health"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

// Replicas mostly fail alike, and one line can be of any length.
const (
	maxPodsShown = 3
	maxLogBytes  = 256 << 10
)

// Log is the end of what one container of a pod has printed.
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

// Logs returns those of the objects' failing pods, hooks' among them.
func (c *Client) Logs(ctx context.Context, objects []Object, lines int64) []Log {
	logs, shown := []Log{}, sets.New[types.UID]()
	for _, o := range slices.SortedStableFunc(slices.Values(objects), ByIllness) {
		pods := health.Ailing(o.allPods())
		for _, pod := range pods[:min(len(pods), maxPodsShown)] {
			if !shown.Has(pod.UID) {
				shown.Insert(pod.UID)
				logs = append(logs, c.logsOf(ctx, o.ID, &pod, lines, hasFailed)...)
			}
		}
	}
	return logs
}

// LogsOfPod returns those of all containers of one of the objects' pods.
func (c *Client) LogsOfPod(ctx context.Context, objects []Object, namespace, name string, lines int64) ([]Log, error) {
	of, pod, err := podOf(objects, namespace, name)
	if err != nil {
		return nil, err
	}
	return c.logsOf(ctx, of, pod, lines, hasRun), nil
}

// FollowLog returns the end of a container's log, and all that it prints until ctx ends.
func (c *Client) FollowLog(ctx context.Context, objects []Object, namespace, name, container string, lines int64) (io.ReadCloser, error) {
	_, pod, err := podOf(objects, namespace, name)
	if err != nil {
		return nil, err
	}
	stream, err := c.watcher.CoreV1().Pods(namespace).GetLogs(name, &corev1.PodLogOptions{Container: container, TailLines: &lines, Follow: true}).Stream(ctx)
	if err != nil {
		return nil, explainLog(ctx, pod, err)
	}
	return stream, nil
}

func podOf(objects []Object, namespace, name string) (object.ID, *corev1.Pod, error) {
	for _, o := range objects {
		for _, pod := range o.allPods() {
			if pod.Namespace == namespace && pod.Name == name {
				return o.ID, &pod, nil
			}
		}
	}
	return object.ID{}, nil, errors.New("the unit has no such pod now")
}

// explainLog blames a silence on the node, since the API server has just listed the pod.
func explainLog(ctx context.Context, pod *corev1.Pod, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || os.IsTimeout(err) {
		return fmt.Errorf("the kubelet of the node %s does not answer", pod.Spec.NodeName)
	}
	return kube.Explain(err)
}

func hasRun(c corev1.ContainerStatus) bool {
	return c.State.Waiting == nil || c.LastTerminationState.Terminated != nil
}

func hasFailed(c corev1.ContainerStatus) bool {
	hasSucceeded := c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
	return hasRun(c) && !c.Ready && !hasSucceeded
}

func (c *Client) logsOf(ctx context.Context, of object.ID, pod *corev1.Pod, lines int64, isWanted func(corev1.ContainerStatus) bool) (logs []Log) {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !isWanted(container) {
			continue
		}
		// A container that has just started again has not yet said what went wrong.
		isRestarting := !container.Ready && container.State.Terminated == nil && container.RestartCount > 0
		l := Log{Of: of, Pod: pod.Name, Container: container.Name, Cause: health.OfPod(pod), Previous: isRestarting}
		options := &corev1.PodLogOptions{Container: l.Container, Previous: l.Previous, TailLines: &lines, LimitBytes: new(int64(maxLogBytes))}
		result := c.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx)
		if err := result.Error(); err != nil {
			l.Unread = explainLog(ctx, pod, err).Error()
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
