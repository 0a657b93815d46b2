package masked

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
)

func TestPlainCredentialsAreSuspects(t *testing.T) {
	version := func(n string) *unstructured.Unstructured {
		return manifest.Parse([]byte(strings.ReplaceAll(`{"apiVersion": "v1", "kind": "Thing", "data": {"apiKey": "horse-N", "app.ini": "password = horse-N", "colour": "red-N"},
		  "spec": {"image": "web:N", "auth": {"adminPassword": "pony-horse-N"}, "env": [{"name": "DB_PASSWORD", "value": "horse"}, {"name": "DB", "value": "pg://me:horse-N@db"}]}}`, "-N", "-"+n)))
	}
	before, after := version("1"), version("2")
	if diff := Diff(before, after, Suspects(before, after)); strings.Contains(diff, "horse") || !strings.Contains(diff, "+  colour: red-2") || !strings.Contains(diff, "DB_PASSWORD") {
		t.Errorf("the diff is:\n%s", diff)
	}
}
