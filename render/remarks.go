package render

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

// Remark is something that an object asks for, and does not get as written.
type Remark struct {
	id   object.ID
	at   object.Position
	text string
}

// FindRemarks returns what some objects ask for in vain.
func FindRemarks(manifests []object.Manifest) (remarks []Remark) {
	for _, m := range manifests {
		namesTool := slices.ContainsFunc(policy.ToolPrefixes, func(prefix string) bool { return bytes.Contains(m.JSON, []byte(prefix)) })
		if !namesTool && !manifest.MayRepeat(m) {
			continue
		}
		obj := manifest.Parse(m.JSON)
		for _, request := range policy.Unhonoured(obj) {
			remarks = append(remarks, Remark{m.ID, m.Position, request + " is not honoured"})
		}
		for _, path := range manifest.Repeats(m.ID, obj) {
			remarks = append(remarks, Remark{m.ID, m.Position, manifest.PathName(path) + " is there more than once, and is applied as one, in which the last wins"})
		}
	}
	return remarks
}

// noticeRemarks says each thing once, with the first object that it is about.
func (j *Job) noticeRemarks() {
	counts := map[string]int{}
	for _, r := range j.Remarks {
		counts[r.text]++
	}
	for _, r := range j.Remarks {
		subject := r.id.String()
		switch n := counts[r.text]; {
		case n == 0:
			continue
		case n > 1:
			subject += fmt.Sprintf(" and %d more", n-1)
		}
		delete(counts, r.text)
		j.notices = append(j.notices, j.Secrets.Text(j.Files.Display(fmt.Sprintf("%s: %s: %s", r.at, subject, r.text))))
	}
}
