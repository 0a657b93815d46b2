package agent

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-gitops/holdfast/agent/lifecycle"
	"github.com/holdfast-gitops/holdfast/agent/status/record"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/object"
)

const (
	// labelTeamOf has the name of the agent that keeps a Role.
	labelTeamOf = object.Prefix + "team-of"
	// teamPace is the least time between two looks at the units, and teamAudit the most between two at the Roles.
	teamPace  = 500 * time.Millisecond
	teamAudit = 10 * time.Minute
)

// keepTeams keeps one Role for each team, since RBAC can name a record only outright.
func (s *session) keepTeams(ctx context.Context) {
	var kept map[string][]rbacv1.PolicyRule
	var failure string
	for audited := time.Now(); ctx.Err() == nil; pause(ctx, s.teamings, teamPace, s.options.Interval) {
		wanted := look(s, s.teamRules)
		isDue := !reflect.DeepEqual(wanted, kept) || len(wanted) > 0 && time.Since(audited) > teamAudit
		if wanted == nil || !isDue {
			continue
		}
		err := s.writeTeams(ctx, wanted)
		// An agent that has never had teams need not have the right to list Roles.
		if err == nil || len(wanted)+len(kept) == 0 && apierrors.IsForbidden(err) {
			kept, audited, failure = wanted, time.Now(), ""
		} else if ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			s.emit(record.Event{Warning: true, Reason: "TeamsFailed", Message: "cannot keep the teams' Roles: " + kube.Explain(err).Error()})
		}
	}
}

// teamRules returns each Role's by its name, or nil while git has not been read.
func (s *session) teamRules(m *lifecycle.Machine) map[string][]rbacv1.PolicyRule {
	if m.Branch.Last.Tree == nil {
		return nil
	}
	rules, records := map[string][]rbacv1.PolicyRule{}, map[string][]string{}
	if len(m.Branch.Teams) == 0 {
		return rules
	}
	for _, u := range m.Units() {
		for _, t := range m.TeamsOf(u) {
			records[t.Name] = append(records[t.Name], record.Name(s.options.Name, u.Name))
		}
	}
	for _, t := range m.Branch.Teams {
		role := []rbacv1.PolicyRule{{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: []string{s.options.Name}, Verbs: []string{"get"}}}
		verbs := sets.New("get")
		for _, right := range t.May {
			verbs.Insert("patch", right).Delete("steer")
		}
		// A rule without names would be for all.
		if names := slices.Sorted(slices.Values(records[t.Name])); len(names) > 0 {
			role = append(role, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: names, Verbs: sets.List(verbs)})
		}
		rules[s.options.Name+"-team."+t.Name] = role
	}
	return rules
}

func (s *session) writeTeams(ctx context.Context, wanted map[string][]rbacv1.PolicyRule) error {
	roles := s.client.RbacV1().Roles(s.options.Namespace)
	live, err := roles.List(ctx, metav1.ListOptions{LabelSelector: labelTeamOf + "=" + s.options.Name})
	if err != nil {
		return err
	}
	missing := maps.Clone(wanted)
	for _, role := range live.Items {
		switch rules, isWanted := wanted[role.Name]; {
		case !isWanted:
			err = errors.Join(err, roles.Delete(ctx, role.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &role.UID}}))
		case !reflect.DeepEqual(role.Rules, rules):
			role.Rules = rules
			_, failure := roles.Update(ctx, &role, metav1.UpdateOptions{FieldManager: record.FieldManager})
			err = errors.Join(err, failure)
		}
		delete(missing, role.Name)
	}
	for name, rules := range missing {
		role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelTeamOf: s.options.Name}}, Rules: rules}
		_, failure := roles.Create(ctx, role, metav1.CreateOptions{FieldManager: record.FieldManager})
		err = errors.Join(err, failure)
	}
	return err
}

// touchTeams follows news of the agent's repository, which the records of teams' units repeat.
func (s *session) touchTeams() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.engine.Units() {
		if s.engine.IsOfATeam(u) {
			s.touch(u.Name)
		}
	}
}
