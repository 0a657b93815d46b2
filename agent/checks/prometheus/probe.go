// Package prometheus asks Prometheus.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/transport"

	"github.com/holdfast-gitops/holdfast/agent/checks"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/redact"
)

const (
	timeout   = 10 * time.Second
	maxAnswer = 4 << 20
)

// Ask returns the value of each series of an instant query. secret has the keys of a repository's credentials.
func Ask(ctx context.Context, server string, secret map[string][]byte, query string) ([]float64, error) {
	text := func(key string) string { return strings.TrimSpace(string(prose.Decode(secret[key]))) }
	authorized, err := transport.New(&transport.Config{
		Username: text("username"), Password: text("password"), BearerToken: text("bearerToken"),
		TLS:           transport.TLSConfig{CAData: []byte(text("ca.crt")), CertData: []byte(text("tls.crt")), KeyData: []byte(text("tls.key"))},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper { return bounded{next} },
	})
	if err != nil {
		return nil, fmt.Errorf("its credentials: %w", err)
	}
	client, err := api.NewClient(api.Config{Address: server, Client: &http.Client{
		Transport: authorized, Timeout: timeout,
		// The credentials must not follow one.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	// Without a time, the server goes by its own clock.
	result, warnings, err := prometheus.NewAPI(client).Query(ctx, query, time.Time{})
	// Before version 3, Prometheus has its hints about a whole answer among the warnings.
	warnings = slices.DeleteFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, "PromQL info:") })
	if err == nil && len(warnings) > 0 {
		err = errors.New("its answer may be partial: " + warnings[0])
	}
	if err != nil {
		secrets := redact.Values{}
		secrets.Add(text("password"))
		secrets.Add(text("bearerToken"))
		if refusal, ok := errors.AsType[*prometheus.Error](err); ok && (refusal.Type == prometheus.ErrBadData || refusal.Type == prometheus.ErrExec) {
			return nil, fmt.Errorf("%w: %w", checks.ErrQuery, secrets.Error(explain(err)))
		}
		return nil, secrets.Error(explain(err))
	}
	return valuesOf(result)
}

func valuesOf(result model.Value) (values []float64, err error) {
	switch result := result.(type) {
	case *model.Scalar:
		return []float64{float64(result.Value)}, nil
	case model.Vector:
		for _, sample := range result {
			if sample.Histogram != nil {
				return nil, fmt.Errorf("%w: it gives a histogram, and not a number", checks.ErrQuery)
			}
			values = append(values, float64(sample.Value))
		}
		return values, nil
	default:
		return nil, fmt.Errorf("%w: it gives a range, and not one number for each series", checks.ErrQuery)
	}
}

func explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return errors.New(prose.Line(err.Error(), 300))
}

// bounded cuts an answer short, which then does not parse.
type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := b.next.RoundTrip(request)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxAnswer)
	}
	return reply, err
}
