package units

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/agent/config"
)

// tenant returns a unit with an account, and these other settings.
func tenant(t *testing.T, settings string) Spec {
	t.Helper()
	child := childOf(t, listed("top"), unit("tenant", "path: team, serviceAccount: team/deployer, allowRemote: ['https://example.com/team'], "+settings))
	if child.Problem != nil {
		t.Fatal(child.Problem)
	}
	return child.Spec
}

func TestAChildKeepsItsParentsGates(t *testing.T) {
	const window, after = "windows: [{kind: deny, schedule: '0 0 * * *', duration: 1h}]", "after: {clusters: [staging], soak: 1h}"
	const signed = "source: {url: 'https://example.com/team/a', verifySecret: keys}"
	for _, c := range []struct{ parent, child, want string }{
		{"approval: required, pins: merged, " + window + ", " + after, "", "<nil>"},
		{"", "approval: required, pins: merged, " + window + ", " + after, "<nil>"},
		{"approval: required", "approval: none", "it needs approval"},
		{window, "windows: []", "its windows must be those"},
		{after, "after: {soak: 1s}", "its after must be that"},
		{after, "after: {clusters: []}", "its after must be that"},
		{"pins: merged", "pins: any", "its pins must be merged"},
		{signed, "source: {url: 'https://example.com/team/b'}", "needs a verifySecret"},
		{signed, "source: {url: 'https://example.com/team/b', verifySecret: own}", "<nil>"},
		{"", "serviceAccount: team/admin", "its account must be"},
		{"", "source: {url: 'https://example.com/teams'}", "add it or a prefix of it"},
		{"", "allowRemote: ['https://example.com']", "add it or a prefix of it"},
		{"", "helm: {repo: 'https://example.com', chart: other}", "add it or a prefix of it"},
		{"", "decryption: {kms: true}", "cloud identity"},
		{"decryption: {kms: true}", "decryption: {kms: true, secret: own}", "<nil>"},
	} {
		child := childOf(t, tenant(t, c.parent), unit("app", "path: app, "+c.child))
		if have := fmt.Sprint(child.Problem); !strings.Contains(have, c.want) {
			t.Errorf("%s below %s: have %s, want %s", c.child, c.parent, have, c.want)
		}
	}
}

// A name without a namespace would be one of the agent's own Secrets.
func TestAChildNamesOnlyItsTeamsSecrets(t *testing.T) {
	for settings, want := range map[string]string{
		"source: {url: 'https://example.com/team/a', secret: s}":           `"secret":"team/s"`,
		"source: {url: 'https://example.com/team/a', verifySecret: s}":     `"verifySecret":"team/s"`,
		"helm: {chart: 'https://example.com/team/a.tgz', secret: s}":       `"secret":"team/s"`,
		"allowRemote: [{prefix: 'https://example.com/team/a', secret: s}]": `"secret":"team/s"`,
		"helm: {valuesFrom: [{secret: s}]}":                                `"namespace":"team"`,
		"varsFrom: [{secret: s}]":                                          `"namespace":"team"`,
		"decryption: {secret: s}":                                          `"namespace":"team"`,
	} {
		child := childOf(t, tenant(t, ""), unit("app", "path: app, "+settings))
		have, err := json.Marshal(child.Spec.Unit)
		if err != nil || child.Problem != nil || !strings.Contains(string(have), want) {
			t.Errorf("%s: want %s, have %s (%v, %v)", settings, want, have, child.Problem, err)
		}
		if reader := child.Spec.Derived.Reader; reader != "team/deployer" {
			t.Errorf("%s is read as %q", settings, reader)
		}
		if source := child.Spec.Source; source != nil && source.Reader != "team/deployer" {
			t.Errorf("%s is read as %q", settings, source.Reader)
		}
	}
}

func TestATenantCannotNameTheAgentsOwnRepository(t *testing.T) {
	parent := tenant(t, "source: {url: 'https://example.com/team/a'}").Unit
	child := parent
	child.Source = nil
	if _, err := confine(child, parent, "team"); !strings.Contains(fmt.Sprint(err), "the agent's own repository") {
		t.Errorf("have %v", err)
	}
}

func TestAChildThatAsksForSignaturesKeepsThemInItsParentsSource(t *testing.T) {
	parent := config.Default()
	parent.ServiceAccount, parent.Source, parent.Derived.AnySource = "team/deployer", &config.Source{URL: "https://example.com/team"}, true
	child := parent
	child.Source = &config.Source{URL: parent.Source.URL, Verify: &config.Verify{Secret: "keys"}}
	confined, err := confine(child, parent, "team")
	if err != nil {
		t.Fatal(err)
	}
	if v := confined.Source.Verification(); v == nil || v.Secret != "team/keys" {
		t.Errorf("its verification is %+v", v)
	}
}
