package kube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestOnlyAWatchThatEndsEarlyNeedsANewList(t *testing.T) {
	for early, needsList := range map[time.Duration]bool{0: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			request := Watch{Open: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events := make(chan watch.Event)
				time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second-early, func() { close(events) })
				return watch.NewProxyWatcher(events), nil
			}}
			if err := request.Follow(t.Context()); (err != nil) != needsList {
				t.Errorf("a watch that ends %s early gives %v", early, err)
			}
		})
	}
}
