package release

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// maxRecord bounds what one of Helm's records unpacks to.
const maxRecord = 100 << 20

// Record is what Helm keeps of a revision. Helm's own reader would bring its SQL drivers along.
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

// ReadRecord decodes the key "release" of Helm's Secret.
func ReadRecord(content []byte) (Record, error) {
	var h helmRecord
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(content)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxRecord)).Decode(&h)
	}
	if err != nil {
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
