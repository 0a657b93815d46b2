package parity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/holdfast-gitops/holdfast/internal/kube"
)

// observation has a line for each object of a scenario, by its kind and name, and these two.
type observation map[string]string

const (
	// orderKey has the Jobs that were created and the changes of the ConfigMaps named ordered*, as they came.
	orderKey = "order"
	// statusKey is whether the tool has anything to complain of.
	statusKey = "status"
)

const (
	well    = "well"
	trouble = "trouble"
)

var observedResources = []string{
	"configmaps.v1.", "secrets.v1.", "services.v1.", "serviceaccounts.v1.", "namespaces.v1.", "deployments.v1.apps", "jobs.v1.batch",
	"clusterroles.v1.rbac.authorization.k8s.io", "customresourcedefinitions.v1.apiextensions.k8s.io", "widgets.v1.example.com",
}

// observer follows a whole cluster, so that it also sees what comes and goes within a step.
type observer struct {
	mu sync.Mutex
	// byScenario is by the name that stands for $NS.
	byScenario map[string]*observed
}

type observed struct {
	lines observation
	// uids has all that a name has had, so that an object which is made again shows.
	uids  map[string][]types.UID
	order []event
}

type event struct {
	resourceVersion int
	text            string
}

func startObserver(t *testing.T, client *kube.Client) *observer {
	o := &observer{byScenario: map[string]*observed{}}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(client.Dynamic, 0)
	for _, name := range observedResources {
		resource, _ := schema.ParseResourceArg(name)
		_, err := factory.ForResource(*resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: o.see, UpdateFunc: func(_, obj any) { o.see(obj) }, DeleteFunc: o.lose,
		})
		must(t, err)
	}
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return o
}

var (
	scenarioName = regexp.MustCompile(`s[0-9a-f]{10}`)
	// These are Kubernetes' own, Helm's records, and all of an agent's or of a tool's.
	unobserved = regexp.MustCompile(`/(kube-root-ca\.crt$|default$|sh\.helm\.release)| (agent-|argocd/)`)
)

// locate returns nil for an object that is no scenario's. The caller holds the lock.
func (o *observer) locate(obj *unstructured.Unstructured) (in *observed, key string) {
	key = obj.GetKind() + " " + strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/")
	name := scenarioName.FindString(key)
	if name == "" || unobserved.MatchString(key) {
		return nil, ""
	}
	if o.byScenario[name] == nil {
		o.byScenario[name] = &observed{lines: observation{}, uids: map[string][]types.UID{}}
	}
	return o.byScenario[name], key
}

func (o *observer) see(item any) {
	obj := item.(*unstructured.Unstructured)
	o.mu.Lock()
	defer o.mu.Unlock()
	in, key := o.locate(obj)
	if in == nil {
		return
	}
	if !slices.Contains(in.uids[key], obj.GetUID()) {
		in.uids[key] = append(in.uids[key], obj.GetUID())
	}
	line := fmt.Sprintf("#%d %s", len(in.uids[key]), meaningOf(obj))
	if line != in.lines[key] && (obj.GetKind() == "Job" || strings.HasPrefix(obj.GetName(), "ordered")) {
		version, _ := strconv.Atoi(obj.GetResourceVersion()) // It is etcd's revision.
		in.order = append(in.order, event{version, obj.GetName()})
	}
	in.lines[key] = line
}

func (o *observer) lose(item any) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if in, key := o.locate(item.(*unstructured.Unstructured)); in != nil {
		delete(in.lines, key)
	}
}

func (o *observer) of(name string) observation {
	o.mu.Lock()
	defer o.mu.Unlock()
	in, all := cmp.Or(o.byScenario[name], &observed{}), observation{}
	maps.Copy(all, in.lines)
	slices.SortFunc(in.order, func(a, b event) int { return a.resourceVersion - b.resourceVersion })
	for _, e := range in.order {
		all[orderKey] = strings.TrimSpace(all[orderKey] + " " + e.text)
	}
	return all
}

// toolsMark matches the labels and annotations by which a tool, or Kubernetes, keeps its own books.
var toolsMark = regexp.MustCompile(`^(holdfast\.dev/|meta\.helm\.sh/|(kustomize|helm)\.toolkit\.fluxcd\.io/name|argocd\.argoproj\.io/tracking-id|` +
	`app\.kubernetes\.io/managed-by|(kubectl|deployment)\.kubernetes\.io/|kubernetes\.io/metadata\.name)`)

// rootsMark is the value of a tracking label for the Application that only the tool has.
var rootsMark = regexp.MustCompile(`^s[0-9a-f]{10}-root$`)

// serversFields are those that the API server fills in, and no scenario writes.
var serversFields = strings.Fields(`progressDeadlineSeconds revisionHistoryLimit strategy terminationMessagePath terminationMessagePolicy imagePullPolicy
	resources dnsPolicy restartPolicy schedulerName securityContext terminationGracePeriodSeconds creationTimestamp
	clusterIP clusterIPs ipFamilies ipFamilyPolicy internalTrafficPolicy externalTrafficPolicy allocateLoadBalancerNodePorts sessionAffinity nodePort protocol targetPort`)

// meaningOf returns what a scenario may have written of an object.
func meaningOf(obj *unstructured.Unstructured) string {
	meaning := map[string]any{}
	for field, marks := range map[string]map[string]string{"labels": obj.GetLabels(), "annotations": obj.GetAnnotations()} {
		maps.DeleteFunc(marks, func(key, value string) bool { return toolsMark.MatchString(key) || rootsMark.MatchString(value) })
		if len(marks) > 0 {
			meaning[field] = marks
		}
	}
	switch obj.GetKind() {
	case "Job":
		containers, _, _ := unstructured.NestedSlice(obj.Object, "spec", "template", "spec", "containers")
		meaning = map[string]any{"containers": withoutDefaults(containers)}
	case "ConfigMap", "Secret":
		meaning["data"] = obj.Object["data"]
	case "Deployment", "Service", "Widget":
		meaning["spec"] = withoutDefaults(obj.DeepCopy().Object["spec"])
	}
	encoded, _ := json.Marshal(meaning) // It came from JSON.
	return string(encoded)
}

func withoutDefaults(value any) any {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool { return slices.Contains(serversFields, key) })
		for _, item := range value {
			withoutDefaults(item)
		}
	case []any:
		for _, item := range value {
			withoutDefaults(item)
		}
	}
	return value
}
