package inputcache

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// listingLife is how long one reading of Argo CD's Secrets serves all fetches.
const listingLife = 30 * time.Second

type listing struct{ user, namespace string }

type listed struct {
	at      time.Time
	secrets []corev1.Secret
	trust   argocd.Trust
}

// Repository returns the credentials that Argo CD has for one, as a user sees them. What the user may not read counts as absent.
func (r *Reader) Repository(ctx context.Context, user string, repository config.Repository) (map[string][]byte, error) {
	key := listing{user, repository.Namespace}
	r.mu.Lock()
	found := r.listed[key]
	r.mu.Unlock()
	if time.Since(found.at) > listingLife {
		var err error
		if found, err = r.list(ctx, key); err != nil {
			return nil, kube.Explain(err)
		}
		r.mu.Lock()
		r.listed[key] = found
		r.mu.Unlock()
	}
	return argocd.Credentials(repository, found.secrets, found.trust), nil
}

func (r *Reader) list(ctx context.Context, key listing) (listed, error) {
	client, err := r.clientOf(key.user)
	if err != nil {
		return listed{}, err
	}
	secrets, err := client.CoreV1().Secrets(key.namespace).List(ctx, metav1.ListOptions{LabelSelector: argocd.SecretSelector})
	hosts, _, hostsErr := client.Data(ctx, "ConfigMap", key.namespace, policy.ArgoKnownHosts)
	certificates, _, certificatesErr := client.Data(ctx, "ConfigMap", key.namespace, policy.ArgoCertificates)
	failures := slices.DeleteFunc([]error{err, hostsErr, certificatesErr}, apierrors.IsForbidden)
	if err := cmp.Or(failures...); err != nil {
		return listed{}, err
	}
	return listed{at: time.Now(), secrets: secrets.Items, trust: argocd.Trust{KnownHosts: hosts["ssh_known_hosts"], Certificates: certificates}}, nil
}
