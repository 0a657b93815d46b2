// Package rig is what the benchmark and the soak share: a control plane, a git
// server, and an agent whose every request is in the audit log.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/holdfast-gitops/holdfast/cmd/holdfast/control"
	"github.com/holdfast-gitops/holdfast/internal/testing/sandbox"
)

const (
	// Namespace is the workloads'.
	Namespace = "apps"
	// System is the namespace of whatever applies them.
	System = "holdfast-system"

	account  = "subject"
	patience = 20 * time.Minute
	// quietFor is longer than the agent ever puts off a request.
	quietFor = 1500 * time.Millisecond
)

// Rig is a fresh cluster and repository.
type Rig struct {
	*sandbox.Cluster
	// Control is the administrator's, and so is not counted.
	Control *control.Client
	// Subject and SubjectKubeconfig are those of what is measured.
	Subject           *rest.Config
	SubjectKubeconfig string

	Dir  string
	Repo sandbox.Repo
	URL  string
	// GitDown makes the server answer 503. Fetched counts the bytes of its lists of refs and its packs.
	GitDown atomic.Bool
	Fetched atomic.Int64

	git *httptest.Server
}

// Start makes a Rig. Stop it when done, even after an error.
func Start(ctx context.Context) (r *Rig, err error) {
	r = &Rig{}
	if r.Dir, err = os.MkdirTemp("", "holdfast-rig-"); err != nil {
		return r, err
	}
	if r.Cluster, err = sandbox.StartDurableCluster(ctx, r.File("cluster")); err != nil {
		return r, err
	}
	if r.Control, err = control.New(r.Config, System, "holdfast"); err != nil {
		return r, err
	}
	return r, errors.Join(r.grant(ctx), r.serveGit(ctx))
}

// File returns a path in the rig's folder.
func (r *Rig) File(name string) string { return filepath.Join(r.Dir, name) }

// Stop removes all that Start made.
func (r *Rig) Stop() {
	if r.git != nil {
		r.git.Close()
	}
	if r.Cluster != nil {
		r.Cluster.Stop()
	}
	_ = os.RemoveAll(r.Dir)
}

func (r *Rig) grant(ctx context.Context) error {
	core, create, named := r.Client.CoreV1(), metav1.CreateOptions{}, metav1.ObjectMeta{Name: account}
	var errs [5]error
	_, errs[0] = core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}, create)
	_, errs[1] = core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: System}}, create)
	_, errs[2] = core.ServiceAccounts(System).Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}, create)
	_, errs[3] = r.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: account, Namespace: System}},
	}, create)
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	token, errs[4] = core.ServiceAccounts(System).CreateToken(ctx, account, token, create)
	r.Subject, r.SubjectKubeconfig = rest.CopyConfig(r.Config), r.File("kubeconfig")
	r.Subject.BearerToken = token.Status.Token
	return errors.Join(append(errs[:], sandbox.WriteKubeconfig(r.SubjectKubeconfig, r.Subject))...)
}

type countingWriter struct {
	http.ResponseWriter
	n *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.n.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func (r *Rig) serveGit(ctx context.Context) (err error) {
	if r.Repo, err = sandbox.NewRepo(ctx, r.File("repo")); err != nil {
		return err
	}
	backend, err := r.Repo.Handler()
	r.git = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case r.GitDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case request.Method == http.MethodPost:
			backend.ServeHTTP(countingWriter{w, &r.Fetched}, request)
		default:
			backend.ServeHTTP(w, request)
		}
	}))
	r.URL = r.git.URL + "/repo.git"
	_, configErr := r.Repo.Git(ctx, "config", "gc.auto", "0")
	return errors.Join(err, configErr)
}

// Requests returns the subject's so far. A watch counts once, and a heartbeat not at all.
func (r *Rig) Requests() []sandbox.Request {
	all, _ := r.Audit.Requests("system:serviceaccount:" + System + ":" + account) // The server has made the log.
	return slices.DeleteFunc(slices.Clone(all), func(request sandbox.Request) bool {
		return request.Verb == "watch" && request.Stage != "ResponseStarted" || request.ObjectRef.Resource == "leases"
	})
}

// UntilQuiet returns the subject's requests from an earlier count on, once they have ceased.
func (r *Rig) UntilQuiet(ctx context.Context, from int) []sandbox.Request {
	for requests := r.Requests(); ; {
		select {
		case <-time.After(quietFor):
		case <-ctx.Done():
		}
		before := len(requests)
		if requests = r.Requests(); len(requests) == before || ctx.Err() != nil {
			return requests[from:]
		}
	}
}

// Watch starts with the objects that exist, and ends when it has lasted too long. The
// cluster's client would end it after a minute, and a peer can take longer.
func (r *Rig) Watch(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	client, err := dynamic.NewForConfig(r.Config)
	if err != nil {
		return nil, err
	}
	options.ResourceVersion, options.TimeoutSeconds = "0", new(int64(patience.Seconds()))
	return client.Resource(resource).Namespace(namespace).Watch(ctx, options)
}

// Await polls until done is true.
func Await(ctx context.Context, what string, interval time.Duration, done func(context.Context) (bool, error)) error {
	if err := wait.PollUntilContextTimeout(ctx, interval, patience, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}

// SizeOf returns the bytes in the files below a folder.
func SizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil // Files come and go.
	})
	return size
}
