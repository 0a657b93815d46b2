package apply_test

import (
	"context"
	"fmt"

	"github.com/holdfast-gitops/holdfast/apply"
	"github.com/holdfast-gitops/holdfast/internal/testonly/sandbox"
	"github.com/holdfast-gitops/holdfast/object"
)

func configMaps(revision string, names ...string) *apply.Render {
	render := &apply.Render{Revision: revision}
	for _, name := range names {
		render.Manifests = append(render.Manifests, object.Manifest{
			ID:   object.ID{Kind: "ConfigMap", Name: name},
			JSON: fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`, name),
		})
	}
	return render
}

func ExampleUnit_Sync() {
	ctx := context.Background()
	cluster, stop := sandbox.ClusterForExample(ctx)
	defer stop()

	applier, err := apply.Open(ctx, cluster.Config, apply.Options{Name: "example", Namespace: "default"})
	if err != nil {
		fmt.Println(err)
		return
	}
	shop, billing := applier.Unit("shop"), applier.Unit("billing")
	sync := func(u *apply.Unit, render *apply.Render) {
		outcome, err := u.Sync(ctx, apply.Request{Render: render, Current: true})
		fmt.Println(u.Name(), "wrote", len(outcome.Written), "and deleted", outcome.Deleted, err)
	}
	for _, u := range applier.Units() {
		_ = u.Configure(apply.Settings{PruneLimit: apply.PruneLimit{Count: 10}})
		u.Suspend(false)
	}
	sync(shop, configMaps("one", "cart", "prices", "sale"))

	// Every unit declares its render first, so that a move is not taken for a removal.
	shops, billings := configMaps("two", "cart"), configMaps("two", "prices")
	shop.Declare(shops)
	billing.Declare(billings)
	sync(shop, shops)
	sync(billing, billings)
	fmt.Println("prices belongs to", applier.UnitOf(object.ID{Kind: "ConfigMap", Namespace: "default", Name: "prices"}))
	// Output:
	// shop wrote 3 and deleted [] <nil>
	// shop wrote 0 and deleted [ConfigMap default/sale] <nil>
	// billing wrote 1 and deleted [] <nil>
	// prices belongs to billing
}
