package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/holdfast-gitops/holdfast/agent/config"

	"github.com/holdfast-gitops/holdfast/sources"
)

// otherSources fetches the repositories of declared units, once each, with the user's own keys. The zero value is ready.
type otherSources struct {
	mu     sync.Mutex
	polls  map[sourceKey]func() (sources.Snapshot, error)
	opened []*sources.Source
}

type sourceKey struct {
	url, ref, layer string
	registry        config.Registry
}

func (o *otherSources) pollOf(ctx context.Context, key sourceKey, cache string) func() (sources.Snapshot, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.polls == nil {
		o.polls = map[sourceKey]func() (sources.Snapshot, error){}
	}
	if o.polls[key] == nil {
		dir := filepath.Join(cache, fmt.Sprint("source-", len(o.opened)))
		source := sources.New(sources.Options{URL: key.url, Ref: key.ref, Layer: key.layer, Registry: sources.Registry(key.registry), Ambient: !key.registry.IsPlain, CacheDir: dir})
		o.opened = append(o.opened, source)
		o.polls[key] = sync.OnceValues(func() (sources.Snapshot, error) { return source.Poll(ctx) })
	}
	return o.polls[key]
}

func (o *otherSources) close() {
	for _, source := range o.opened {
		source.Close()
	}
}
