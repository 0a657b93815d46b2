package write

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/holdfast-gitops/holdfast/apply/fields"
	"github.com/holdfast-gitops/holdfast/apply/ignore"
	"github.com/holdfast-gitops/holdfast/apply/inventory"
	"github.com/holdfast-gitops/holdfast/internal/kube"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// maxRaces is how often an operation starts over because the object changed under it.
const maxRaces = 10

// operation is one decision about one object, and the requests that carry it
// out. Every write is conditional on the state that the decision was made from.
type operation struct {
	// rules are those of the options that select the object. What they ignore may depend on the live one.
	rules    []ignore.Rule
	asked    Request
	client   *Client
	entry    inventory.Entry
	version  *inventory.Version
	resource object.Resource
	manifest *unstructured.Unstructured
	options  policy.Policy
	secrets  redact.Values
	began    time.Time

	// live is nil if the object does not exist.
	live   *unstructured.Unstructured
	owners fields.Owners
	// queried are the paths that the queries of the rules find in it.
	queried [][]string
	// guests are sent along with the manifest, and resets in place of what it lacks.
	guests fields.Guests
	resets []reset
	// credentials are the version's values for the keys in which the live value wins.
	credentials map[string]string
	// retained has the recipes of those among them that the version lacks.
	retained map[string]string
	// keepsScale is set if the object is created with the replicas in its entry, and not its manifest's.
	keepsScale bool
	// adoptionRollsOut is set if adopting the object changes its pod template.
	adoptionRollsOut bool
	// doubt is a sentence on what could not be made sure of, and displaced one on what others have lost.
	doubt, displaced string
	// unsure is set once a write may have landed without a reply.
	unsure bool
	// races counts the attempts lost, and yields is set if the body holds live values.
	races  int
	yields bool
}

// begin starts an operation that applies the request's version.
func (c *Client) begin(ctx context.Context, r Request) (*operation, error) {
	resource, err := c.Kinds.Find(ctx, r.Entry.ID.GroupKind().WithVersion(r.Version.APIVersion), r.Since)
	if err != nil {
		return nil, kube.Explain(err)
	}
	o := c.beginOn(resource, r)
	if kinds.IsCustom(r.Entry.ID) && fields.HasNull(o.manifest.Object) {
		// Without a schema the nulls are sent, and the server names those that it refuses.
		if published, err := o.schema(ctx); err == nil {
			fields.DropNulls(o.manifest.Object, published.OpenAPI)
		}
	}
	return o, nil
}

func (o *operation) schema(ctx context.Context) (*kube.Schema, error) {
	return o.client.Schemas.Of(ctx, o.resource.GroupVersion().WithKind(o.resource.Kind))
}

// applied returns the manifest that the object was last held to, which is empty if there is none.
func (o *operation) applied() map[string]any {
	if o.entry.Applied == nil {
		return nil
	}
	if o.entry.Applied.Digest == o.version.Digest {
		return o.manifest.Object
	}
	before, _, _ := manifest.Normalize(o.entry.ID, o.entry.Applied.Manifest)
	return before.Object
}

func (c *Client) beginOn(resource object.Resource, r Request) *operation {
	e, version, settings := r.Entry, r.Version, r.Options
	o := &operation{asked: r, client: c, entry: e, version: version, resource: resource, secrets: redact.Values{}, began: time.Now()}
	o.manifest, o.options, _ = manifest.Normalize(e.ID, version.Manifest) // Planning has refused a faulty one.
	o.retainDropped()
	o.credentials = o.standingCredentials()
	o.keepCredentials(e.Credentials)
	o.secrets.AddSecret(o.manifest.Object)
	o.manifest.SetName(e.ID.Name) // A hook's may be generated.
	if resource.HasStatus {
		delete(o.manifest.Object, "status")
	}
	o.options.ReportDrift = (o.options.ReportDrift || settings.ReportDrift) && !r.IsForced
	o.options.Recreate = o.options.Recreate || settings.Recreate || r.IsOfNewChart
	for _, rule := range settings.IgnoreFields {
		if rule.Selects(e.ID) {
			o.options.Ignore = append(o.options.Ignore, rule.Paths...)
		}
	}
	for _, rule := range settings.Ignore {
		if rule.Target.Selects(e.ID, o.manifest) {
			o.ignore(rule)
			o.rules = append(o.rules, rule)
		}
	}
	return o
}

func (o *operation) ignore(rule ignore.Rule) {
	for _, pointer := range rule.Paths {
		switch {
		case pointer == "":
			o.options.ReportDrift = true
		case !o.gitOverrides(rule, fields.Pointers(pointer)[0]):
			o.options.Ignore = append(o.options.Ignore, pointer)
		}
	}
}

// gitOverrides reports whether a field that a rule ignores is written all the same, since git changes it now.
func (o *operation) gitOverrides(rule ignore.Rule, p fields.Pointer) bool {
	return rule.YieldsToGit && o.isChange() && !reflect.DeepEqual(p.ValuesIn(o.applied()), p.ValuesIn(o.manifest.Object))
}

// explain is the one way out for an operation's errors. The server and its
// webhooks quote what they were sent, and what was there before.
func (o *operation) explain(err error) error {
	if kube.IsUnserved(err) {
		err = fmt.Errorf("%w the kind %s any more", kube.ErrUnserved, o.resource.GroupKind())
	}
	if err == nil {
		return nil
	}
	if kube.IsInvalid(err) && kinds.IsCustom(o.entry.ID) {
		o.client.Schemas.Forget(o.resource.GroupVersion()) // Its CRD may have changed.
	}
	return redact.Error(kube.Explain(err), o.mask)
}

func (o *operation) mask(text string) string {
	return o.asked.Owner.Mask(text, o.secrets, o.version, o.entry.Applied)
}

func (o *operation) api() dynamic.ResourceInterface { return o.client.For(o.resource, o.entry.ID) }

// retrying reads the live object and calls decide, again if it lost a race.
func (o *operation) retrying(ctx context.Context, decide func(context.Context) error) (err error) {
	for o.races = 0; o.races < maxRaces; o.races++ {
		if err = o.read(ctx); err == nil {
			err = decide(ctx)
		}
		if !kube.IsRace(err) {
			return err
		}
	}
	return errors.New("it keeps changing faster than it can be written")
}

func (o *operation) read(ctx context.Context) error {
	live, err := o.client.Get(ctx, o.resource, o.entry.ID)
	if kube.IsUnserved(err) {
		// The next attempt must not find the kind in a stale catalog.
		_, _ = o.client.Kinds.Since(ctx, time.Now().Add(-time.Second))
	}
	if err != nil {
		return err
	}
	o.resets = nil
	if err := o.setLive(live); err != nil {
		return err
	}
	o.noteGuests()
	return nil
}

func (o *operation) setLive(live *unstructured.Unstructured) (err error) {
	if o.live = live; live == nil {
		return nil
	}
	o.secrets.AddSecret(live.Object)
	if len(o.credentials) > 0 {
		o.keepCredentials(dataOf(live))
	}
	if o.queried, err = ignore.Find(o.asked.Options.Queries, o.rules, live.Object); err != nil {
		return err
	}
	o.owners, err = o.client.Managers.Owners(live)
	return err
}

// update changes the object's entry, if it still has one.
func (o *operation) update(change func(*inventory.Entry)) {
	o.asked.Owner.Update(o.entry.ID, func(e *inventory.Entry) {
		if e.Newest() != nil {
			change(e)
			o.entry = *e
		}
	})
}

// isOurs reports whether the live object is the one in the store, or came from
// a write of ours whose reply was lost. A label proves nothing: operators copy
// labels to their children.
func (o *operation) isOurs() bool {
	return o.live.GetUID() == o.entry.UID || o.landed(o.entry.Attempts...) || o.entry.Pending != nil && o.landed(o.entry.Pending.Digest)
}

// landed reports whether this agent last wrote one of the digests.
func (o *operation) landed(digests ...string) bool {
	return o.live != nil && slices.Contains(digests, o.live.GetAnnotations()[object.AnnotationDigest]) &&
		o.client.Managers.Wrote(o.live)
}
