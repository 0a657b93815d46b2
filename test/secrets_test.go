package test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func TestNoSecretValueReachesAnyOutput(t *testing.T) {
	w := newWorld(t)
	values := []string{"declared-hunter2", "by-kubectl-hunter2", "by-hand-hunter2", "987654321987"}
	w.kubectl(secret("quoted", "old: "+values[1]), "apply", "-f-")
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if r.Name == "quoted" {
			return verdict{refusal: fmt.Sprintf("policy forbids %s, as plain %s, over %s", r.Object.Raw, values[0], r.OldObject.Raw)}
		}
		return verdict{}
	})
	w.deploy(files{"kept.yaml": secret("kept", "a: "+values[0])})
	w.edit("Secret/kept", "{stringData: {a: "+values[2]+", b: "+values[2]+"}}")
	w.awaitText("root", "drift", "data.a", "data.b")

	var seen strings.Builder
	raw := func(fields string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, " + fields + "}"
	}
	for _, c := range []struct {
		files files
		cause string
	}{
		{files{"s.yaml": secret("quoted", "a: "+values[0])}, "policy forbids"},
		{files{"s.yaml": secret("s", "a: "+values[3])}, "stringData.a must be text"},
		{files{"s.yaml": raw("data: {a: " + values[0] + "}")}, "data.a is not base64"},
		{files{"s.yaml": raw("type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: " + values[0] + "}")}, "is invalid"},
		{files{"s.yaml": raw("stringdata: {a: " + values[0] + "}")}, "did you mean stringData?"},
		{files{"s.yaml": secret("s", "password:"+values[0])}, "is a value not quoted?"},
		{files{"s.yaml": raw(values[0] + ": ")}, "a field that a Secret cannot have"},
		{files{"s.yaml": secret("s", "a: *"+values[0])}, "s.yaml:1: invalid YAML"},
		{files{"s.yaml": secret("s", "a: !!int "+values[0])}, "s.yaml:1"},
		{files{"s.yaml": "", "k/kustomization.yaml": "secretGenerator: [{name: s, literals: [" + values[0] + "]}]"}, "literal"},
		{files{"k/kustomization.yaml": "resources: [s.yaml]", "k/s.yaml": "{apiVersion: v1, kind: Secret, stringData: {a: " + values[0] + "}}"}, "metadata.name is missing"},
		{files{"k/s.yaml": secret("s", "a: b"), "k/kustomization.yaml": "resources: [s.yaml]\npatches:\n- patch: |\n    kind: Secret\n    stringData: {a: " + values[0]}, "unable to parse"},
	} {
		w.push(c.files).is("Failed", c.cause)
		fmt.Fprint(&seen, w.status("").fields, w.status("root").fields)
	}
	fmt.Fprint(&seen, w.log(), w.fetch("/metrics"), w.events("$NS", ""), w.events("$NS-system", ""))
	for _, value := range values {
		for _, spelling := range []string{value, base64.StdEncoding.EncodeToString([]byte(value))} {
			if i := strings.Index(seen.String(), spelling); i >= 0 {
				t.Errorf("%s has leaked: %s", spelling, seen.String()[max(i-200, 0):i+len(spelling)])
			}
		}
	}
}
