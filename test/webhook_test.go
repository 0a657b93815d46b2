package test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// verdict is a webhook's answer: a refusal, or else an optional JSON patch.
type verdict struct {
	refusal string
	code    int32
	patch   string
}

// webhook serves a real admission webhook on loopback for all requests in the
// world's namespace, and returns once the API server calls it.
func (w *world) webhook(judge func(*admissionv1.AdmissionRequest) verdict) {
	w.t.Helper()
	const probe = "webhook-probe"
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		var v verdict
		if review.Request.Name == probe {
			called.Store(true)
		} else {
			v = judge(review.Request)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: v.refusal == ""}
		if v.refusal != "" {
			review.Response.Result = &metav1.Status{Message: v.refusal, Code: v.code}
		} else if v.patch != "" {
			review.Response.Patch, review.Response.PatchType = []byte(v.patch), new(admissionv1.PatchTypeJSONPatch)
		}
		_ = json.NewEncoder(rw).Encode(review)
	}))
	w.t.Cleanup(server.Close)
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	w.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS},
	  webhooks: [{name: test.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %s},
	    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
	    rules: [{apiGroups: ["", apps, batch], apiVersions: ["*"], operations: ["*"], scope: Namespaced,
	      resources: [configmaps, secrets, deployments, jobs]}]}]}`, server.URL, bundle))
	w.eventually(func() string {
		_, err := w.cluster.Client.CoreV1().ConfigMaps(w.name).Create(w.t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: probe}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(called.Load(), "the webhook is not called: %v", err)
	})
}

// refuse sets up a webhook that refuses one operation on one name, until the
// returned switch is turned off.
func (w *world) refuse(operation admissionv1.Operation, name string) *atomic.Bool {
	w.t.Helper()
	var on atomic.Bool
	on.Store(true)
	w.webhook(func(r *admissionv1.AdmissionRequest) verdict {
		if on.Load() && r.Operation == operation && r.Name == name {
			return verdict{refusal: "not today"}
		}
		return verdict{}
	})
	return &on
}
