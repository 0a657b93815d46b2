package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-gitops/holdfast/hack/internal/rig"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

// peer is what Flux and Argo CD share: programs that stay, and objects of their own in one namespace.
type peer struct {
	*trial
	// dir has the programs and their CRDs.
	dir, namespace string
	running        []*sandbox.Process
	started        chan struct{}
}

func newPeer(t *trial, dir, namespace string) peer {
	return peer{trial: t, dir: dir, namespace: namespace, started: make(chan struct{})}
}

// install applies the CRDs and the namespace, and then the objects.
func (p *peer) install(ctx context.Context, objects []*unstructured.Unstructured) error {
	names, _ := filepath.Glob(filepath.Join(p.dir, "*.yaml"))
	if len(names) == 0 {
		return fmt.Errorf("%s has no CRDs as *.yaml", p.dir)
	}
	definitions := []*unstructured.Unstructured{parse("{apiVersion: v1, kind: Namespace, metadata: {name: " + p.namespace + "}}")}
	for _, name := range names {
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		definitions = append(definitions, parse(string(content)))
	}
	kinds := kube.NewKinds(p.Client)
	return errors.Join(applyAll(ctx, p.Client, kinds, definitions...), applyAll(ctx, p.Client, kinds, objects...))
}

func (p *peer) run(name, program string, env []string, args ...string) error {
	process, err := sandbox.Start(p.File(name+".log"), program, append(env, "TMPDIR="+p.Dir), args...)
	if err == nil {
		p.running = append(p.running, process)
	}
	return err
}

// awaitAll watches, since listing them all again and again would take CPU from the peer.
func (p *peer) awaitAll(ctx context.Context, resource schema.GroupVersionResource, n int, isDone func(*unstructured.Unstructured) bool) error {
	done := map[string]bool{}
	return rig.Await(ctx, resource.Resource, time.Millisecond, func(ctx context.Context) (bool, error) {
		for _, process := range p.running {
			select {
			case <-process.Done():
				return false, errors.New(process.Output())
			default:
			}
		}
		stream, err := p.Watch(ctx, resource, p.namespace, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		defer stream.Stop()
		for event := range stream.ResultChan() {
			if obj, ok := event.Object.(*unstructured.Unstructured); ok && isDone(obj) {
				done[obj.GetName()] = true
			}
			if len(done) == n {
				return true, nil
			}
		}
		return false, nil
	})
}

func (p *peer) processes() (ids []int) {
	<-p.started
	for _, process := range p.running {
		ids = append(ids, process.ID())
	}
	return ids
}

func (p *peer) stop() {
	for _, process := range p.running {
		process.Signal(syscall.SIGTERM)
	}
	p.running = nil
}
