package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/agent/config"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/interop/argocd"
	argocdtranslate "github.com/holdfast-gitops/holdfast/interop/argocd/translate"
	"github.com/holdfast-gitops/holdfast/sources"
)

// listingLife is how long one reading of Argo CD's Secrets serves all fetches.
const listingLife = 30 * time.Second

// Logins finds the credentials that Argo CD has for repositories. It is safe for concurrent use.
type Logins struct {
	ClientOf func(user string) (*kube.Client, error)

	mu     sync.Mutex
	listed map[listing]listed
}

type listing struct{ user, namespace string }

type listed struct {
	at      time.Time
	secrets []corev1.Secret
	trust   argocdtranslate.Trust
}

// Credentials returns those of a login, as a user sees them. What the user may not read counts as absent.
func (l *Logins) Credentials(ctx context.Context, user string, login config.Login) (credentials sources.Credentials, err error) {
	found, err := l.recent(ctx, listing{user, login.Namespace})
	if data := argocdtranslate.Credentials(login, found.secrets, found.trust); len(data) > 0 {
		credentials, err = sources.ParseCredentials(data)
	}
	if err != nil {
		return credentials, fmt.Errorf("Argo CD's credentials in the namespace %s: %w", login.Namespace, err) //nolint:staticcheck // It is a name.
	}
	return credentials, nil
}

func (l *Logins) recent(ctx context.Context, key listing) (listed, error) {
	l.mu.Lock()
	found := l.listed[key]
	l.mu.Unlock()
	if time.Since(found.at) <= listingLife {
		return found, nil
	}
	found, err := l.list(ctx, key)
	if err != nil {
		return listed{}, kube.Explain(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listed == nil {
		l.listed = map[listing]listed{}
	}
	l.listed[key] = found
	return found, nil
}

func (l *Logins) list(ctx context.Context, key listing) (listed, error) {
	client, err := l.ClientOf(key.user)
	if err != nil {
		return listed{}, err
	}
	secrets, err := client.CoreV1().Secrets(key.namespace).List(ctx, metav1.ListOptions{LabelSelector: argocdtranslate.SecretSelector})
	hosts, _, hostsErr := client.Data(ctx, "ConfigMap", key.namespace, argocd.KnownHosts)
	certificates, _, certificatesErr := client.Data(ctx, "ConfigMap", key.namespace, argocd.Certificates)
	failures := slices.DeleteFunc([]error{err, hostsErr, certificatesErr}, apierrors.IsForbidden)
	if err := cmp.Or(failures...); err != nil {
		return listed{}, err
	}
	return listed{at: time.Now(), secrets: secrets.Items, trust: argocdtranslate.Trust{KnownHosts: hosts["ssh_known_hosts"], Certificates: certificates}}, nil
}
