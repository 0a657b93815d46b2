package object

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Observation is what a watch learned about one object.
type Observation struct {
	ID       ID
	Resource Resource
	// ResourceVersion is that of the event, or of the list that lacked the object.
	ResourceVersion string
	// Object is its last known state, with only metadata unless the resource is
	// Whole. It is nil if the object was missing from a list.
	Object *unstructured.Unstructured
	// Gone is set when the object was deleted, or lost the agent's label.
	Gone bool
	// Rewound is set when the cluster's resource versions have gone back, as
	// after etcd is restored, so that this is news despite its lower version.
	Rewound bool
}
