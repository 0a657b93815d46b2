package kube

import (
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
)

// ReadOnly returns a config that sends only reads and dry runs.
func ReadOnly(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	return config
}

type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && request.URL.Query().Get("dryRun") != "All" {
		return nil, errors.New("a preview makes no change")
	}
	return r.next.RoundTrip(request)
}
