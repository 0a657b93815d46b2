package facts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
)

// isAgentPart reports whether the agent runs on the object. Without that, nothing
// would be left to undo a mistake.
func (i *Object) isAgentPart(ctx context.Context) (bool, error) {
	id, namespace := i.entry.ID, i.reader.unit.Applier().Namespace()
	switch {
	case id.GroupKind() == kinds.Namespace:
		return id.Name == namespace, nil
	case id.Group != kinds.RBACGroup && id.Namespace != namespace:
		return false, nil
	}
	parts, err := i.reader.self.Get(struct{}{}, func() (map[object.ID]bool, error) { return i.reader.ownParts(ctx) })
	return parts[id], err
}

// self collects the objects that make up the agent.
type self struct {
	client *kube.Client
	// name and namespace are the agent's, and user is who the server takes it for.
	name, namespace, user string
	// accounts are the ServiceAccounts in the agent's namespace that it runs as,
	// or would in a cluster.
	accounts []string
	parts    map[object.ID]bool
}

// ownParts finds the agent's Deployment, what that mounts, its credentials, its
// ServiceAccount, and the bindings and roles that give it rights.
func (r *Reader) ownParts(ctx context.Context) (_ map[object.ID]bool, err error) {
	a := r.unit.Applier()
	namespace, review := a.Namespace(), &authenticationv1.SelfSubjectReview{}
	// A dry run is made by someone else.
	if !r.isDryRun() {
		if review, err = r.Agent.AuthenticationV1().SelfSubjectReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	s := &self{client: r.Agent, name: a.Name(), namespace: namespace, user: review.Status.UserInfo.Username, accounts: []string{a.Name()}, parts: map[object.ID]bool{}}
	if account, ok := strings.CutPrefix(s.user, "system:serviceaccount:"+namespace+":"); ok {
		s.accounts = append(s.accounts, account)
	}
	for _, name := range a.Credentials() {
		s.parts[object.ID{Kind: kinds.Secret.Kind, Namespace: namespace, Name: name}] = true
	}
	// What the agent may not list, it can have applied only by name.
	s.parts[object.ID{Group: "apps", Kind: "Deployment", Namespace: namespace, Name: a.Name()}] = true
	err = errors.Join(kube.UnlessForbidden(s.addDeployments(ctx)), kube.UnlessForbidden(s.addClusterBindings(ctx)), kube.UnlessForbidden(s.addBindings(ctx)))
	for _, name := range s.accounts {
		s.parts[object.ID{Kind: kinds.ServiceAccount.Kind, Namespace: namespace, Name: name}] = true
	}
	return s.parts, err
}

func (s *self) addDeployments(ctx context.Context) error {
	list, err := s.client.AppsV1().Deployments(s.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range list.Items {
		account := d.Spec.Template.Spec.ServiceAccountName
		if d.Name != s.name && !slices.Contains(s.accounts, account) {
			continue
		}
		template, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&d.Spec.Template)
		if err != nil {
			return err
		}
		s.accounts = append(s.accounts, account)
		s.parts[object.ID{Group: "apps", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name}] = true
		for _, id := range manifest.ConfigUsed(template, d.Namespace) {
			s.parts[id] = true
		}
	}
	return nil
}

func (s *self) addClusterBindings(ctx context.Context) error {
	list, err := s.client.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		s.addBinding("ClusterRoleBinding", list.Items[i].ObjectMeta, list.Items[i].Subjects, list.Items[i].RoleRef)
	}
	return err
}

func (s *self) addBindings(ctx context.Context) error {
	list, err := s.client.RbacV1().RoleBindings(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		list, err = s.client.RbacV1().RoleBindings(s.namespace).List(ctx, metav1.ListOptions{})
	}
	for i := 0; err == nil && i < len(list.Items); i++ {
		s.addBinding("RoleBinding", list.Items[i].ObjectMeta, list.Items[i].Subjects, list.Items[i].RoleRef)
	}
	return err
}

func (s *self) addBinding(kind string, binding metav1.ObjectMeta, subjects []rbacv1.Subject, ref rbacv1.RoleRef) {
	if !slices.ContainsFunc(subjects, func(subject rbacv1.Subject) bool { return s.isAgent(subject, binding.Namespace) }) {
		return
	}
	role := object.ID{Group: kinds.RBACGroup, Kind: ref.Kind, Name: ref.Name}
	if ref.Kind == "Role" {
		role.Namespace = binding.Namespace
	}
	s.parts[role], s.parts[object.ID{Group: kinds.RBACGroup, Kind: kind, Namespace: binding.Namespace, Name: binding.Name}] = true, true
}

func (s *self) isAgent(subject rbacv1.Subject, bindingNamespace string) bool {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return cmp.Or(subject.Namespace, bindingNamespace) == s.namespace && slices.Contains(s.accounts, subject.Name)
	case rbacv1.GroupKind:
		return subject.Name == "system:serviceaccounts:"+s.namespace
	default:
		return subject.Name == s.user
	}
}
