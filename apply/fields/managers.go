// Package fields reasons about who owns which field of a live object. It makes
// no request.
package fields

import (
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/tool"
)

const (
	agentPrefix = "holdfast/"
	// inherited owns what an earlier tool set and the agent has not yet taken
	// over, and all that an agent has released.
	inherited = "holdfast-inherited"
)

// predecessors are the field managers of tools that Holdfast takes over from.
var predecessors = append(interop.Collect(func(t tool.Tool) []string { return t.Managers }),
	"kubectl-client-side-apply", "kubectl-last-applied", "helm", "configsync.gke.io", "holdfast-install", inherited,
)

// Managers tells field managers apart.
type Managers struct {
	// Ours is the agent's own.
	Ours string
	// Interactive holds patterns for the tools with which people edit by hand.
	Interactive []string
}

// AgentManager returns an agent's field manager.
func AgentManager(namespace, name string) string { return agentPrefix + namespace + "/" + name }

func (m Managers) isOurs(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == m.Ours && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == ""
}

func (m Managers) isInteractive(e metav1.ManagedFieldsEntry) bool {
	return (e.Subresource == "" || e.Subresource == "scale") && slices.ContainsFunc(m.Interactive, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(e.Manager))
		return matched
	})
}

// isCreator finds the agent's own entry from a plain create, which it takes over like another tool's.
func (m Managers) isCreator(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == m.Ours && e.Operation == metav1.ManagedFieldsOperationUpdate
}

func (m Managers) isPredecessor(e metav1.ManagedFieldsEntry) bool {
	// "kubectl" is also the manager of "scale" and "rollout undo", which update.
	isKubectlApply := e.Manager == "kubectl" && e.Operation == metav1.ManagedFieldsOperationApply
	return e.Subresource == "" && (slices.Contains(predecessors, e.Manager) || isKubectlApply || m.isCreator(e))
}

// Applied reports whether this agent has applied to the object.
func (m Managers) Applied(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), m.isOurs)
}

// Wrote reports whether this agent has applied to the object, or has created it and is about to.
func (m Managers) Wrote(live metav1.Object) bool {
	return m.Applied(live) || slices.ContainsFunc(live.GetManagedFields(), m.isCreator)
}

// OtherAgent returns "namespace/name" of another agent that manages the object.
func (m Managers) OtherAgent(live metav1.Object) (string, bool) {
	for _, e := range live.GetManagedFields() {
		if agent, ok := strings.CutPrefix(e.Manager, agentPrefix); ok && e.Manager != m.Ours && e.Operation == metav1.ManagedFieldsOperationApply {
			return agent, true
		}
	}
	return "", false
}

// UsualInteractive are the patterns for the field managers of hand edits, unless a flag gives others.
var UsualInteractive = []string{
	"kubectl*", "oc", "k9s*", "lens*", "freelens*", "openlens*", "node-fetch", "headlamp*", "dashboard*", "mozilla*", "rancher-ui",
}
