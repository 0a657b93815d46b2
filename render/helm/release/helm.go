package release

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
)

// maxRecord bounds what one of Helm's records unpacks to.
const maxRecord = 32 << 20

// Record is what Helm keeps of a revision. Helm's own reader sets no limit on its size.
type Record struct {
	Release
	// Objects are the ordinary ones, without their content.
	Objects []metav1.PartialObjectMetadata
}

type helmRecord struct {
	Name, Namespace string
	Version         int
	Info            struct {
		Status, Description string
		LastDeployed        time.Time `json:"last_deployed"`
	}
	Chart struct {
		Metadata  struct{ Name, Version string }
		Templates []*common.File
	}
	Config   json.RawMessage
	Manifest string
}

// decoding has records take turns, since one can take several times that.
var decoding sync.Mutex

func unpack[T any](zipped io.Reader, into *T) error {
	unzipped, err := gzip.NewReader(zipped)
	if err != nil {
		return err
	}
	encoded, err := io.ReadAll(io.LimitReader(unzipped, maxRecord))
	switch {
	case err != nil:
		return err
	case len(encoded) == maxRecord:
		return fmt.Errorf("it unpacks to more than the limit of %d MiB", maxRecord>>20)
	}
	if err := yamldoc.CheckSize("release", encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func fromBase64(content []byte) io.Reader {
	return base64.NewDecoder(base64.StdEncoding, bytes.NewReader(content))
}

// ReadRecord decodes the key "release" of Helm's Secret.
func ReadRecord(content []byte) (Record, error) {
	decoding.Lock()
	defer decoding.Unlock()
	var h helmRecord
	err := unpack(fromBase64(content), &h)
	if err := cmp.Or(err, yamldoc.CheckSize("manifest", []byte(h.Manifest))); err != nil {
		return Record{}, fmt.Errorf("it is not as Helm writes it: %w", err)
	}
	r := Record{Release: Release{
		Name: h.Name, Namespace: h.Namespace, Chart: h.Chart.Metadata.Name, Version: h.Chart.Metadata.Version,
		Revision: h.Version, IsUpgrade: h.Version > 1, Origin: Adopted, IsInstalled: true,
		Time: h.Info.LastDeployed.Unix(), Names: map[string]string{}, HelmValues: h.Config, HelmTemplates: DigestOf(h.Chart.Templates),
	}}
	if r.HelmValues == nil {
		r.HelmValues = json.RawMessage("{}")
	}
	if _, err := fmt.Sscanf(h.Info.Description, "Rollback to %d", &r.RolledBackTo); err == nil {
		r.IsUpgrade = r.RolledBackTo > 1
	}
	// A revision that did not succeed is like no other, so the next one runs its hooks.
	if h.Info.Status != "deployed" {
		r.Origin, r.IsInstalled = Own, h.Version > 1 && h.Info.Status != "uninstalled"
	}
	r.readObjects(h.Manifest)
	return r, nil
}

// DigestOf tells one set of templates from another.
func DigestOf(templates []*common.File) string {
	var sums []string
	for _, file := range templates {
		if file != nil {
			sums = append(sums, fmt.Sprintf("%s %x", file.Name, sha256.Sum256(bytes.ReplaceAll(file.Data, []byte("\r"), nil))))
		}
	}
	slices.Sort(sums)
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(sums, "\n"))))
}

var (
	separator  = regexp.MustCompile(`(?m)^---\s*$`)
	sourceLine = regexp.MustCompile(`(?m)^# Source: [^/\n]+/(.+)$`)
)

func (r *Record) readObjects(manifest string) {
	namer := Namer{}
	for _, document := range separator.Split(manifest, -1) {
		var head metav1.PartialObjectMetadata
		if yaml.Unmarshal([]byte(document), &head) != nil || head.Name == "" {
			continue // A template may leave nothing but comments.
		}
		r.Objects = append(r.Objects, head)
		if source := sourceLine.FindStringSubmatch(document); source != nil {
			r.Names[namer.NameKey(strings.TrimSpace(source[1]), head.Kind)] = head.Name
		}
	}
}
