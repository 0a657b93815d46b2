package release

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/object"
)

// Packed is a chart with its values, as Helm's record has them.
type Packed []byte

// Pack takes the values as JSON.
func Pack(chart *helmchart.Chart, values json.RawMessage) (Packed, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	err := json.NewEncoder(zipped).Encode(struct {
		Chart  *helmchart.Chart `json:"chart"`
		Config json.RawMessage  `json:"config"`
	}{chart, values})
	err = errors.Join(err, zipped.Close())
	return packed.Bytes(), err
}

// Compose returns Helm's record of a revision, without its number and its Info. The manifests are all of the unit's.
func Compose(r *Release, chart Packed, manifests []object.Manifest) (*helmrelease.Release, error) {
	record, err := unpackWhole(bytes.NewReader(chart))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, m := range manifests {
		if r.Declares(m.Position.File) && !r.Shares(m.Position.File) {
			document, _ := yaml.JSONToYAML(m.JSON) // A render made it.
			files[r.Chart+strings.TrimPrefix(m.Position.File, r.Source)] += "---\n" + string(document)
		}
	}
	hooks, ordinary, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	var text strings.Builder
	for _, m := range ordinary {
		fmt.Fprintf(&text, "---\n# Source: %s\n%s\n", m.Name, strings.TrimSuffix(m.Content, "\n"))
	}
	record.Name, record.Namespace, record.Manifest, record.Hooks = r.Name, r.Namespace, text.String(), hooks
	return record, err
}

// ReadWhole decodes all of the key "release" of Helm's Secret.
func ReadWhole(content []byte) (*helmrelease.Release, error) {
	record, err := unpackWhole(fromBase64(content))
	if err == nil && record.Info == nil {
		err = errors.New("it has no status")
	}
	return record, err
}

func unpackWhole(zipped io.Reader) (*helmrelease.Release, error) {
	decoding.Lock()
	defer decoding.Unlock()
	record := &helmrelease.Release{}
	if err := unpack(zipped, record); err != nil {
		return nil, err
	}
	if record.Chart == nil || record.Chart.Metadata == nil {
		return nil, errors.New("it has no chart")
	}
	return record, nil
}
