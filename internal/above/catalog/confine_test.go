package catalog

import (
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/above/config"
)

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
