package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-gitops/holdfast/interop/renderers"

	"github.com/holdfast-gitops/holdfast/agent/explore"
	"github.com/holdfast-gitops/holdfast/apply/desired"
	"github.com/holdfast-gitops/holdfast/apply/write"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/diff"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/interop"
	"github.com/holdfast-gitops/holdfast/interop/takeover"
	"github.com/holdfast-gitops/holdfast/interop/takeover/custody"
	"github.com/holdfast-gitops/holdfast/interop/tool"
	"github.com/holdfast-gitops/holdfast/interop/translators"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render"
)

// Plan gathers what there is to know before a switch.
type Plan struct{ Findings []tool.Finding }

// Add leaves out what has been found before, as git and the cluster often say the same.
func (p *Plan) Add(all ...tool.Finding) {
	for _, f := range all {
		i := slices.IndexFunc(p.Findings, func(known tool.Finding) bool {
			return known.Text == f.Text && (f.Unit == "" || known.Unit == f.Unit || f.Level == tool.Lost || f.Sidecar != nil)
		})
		switch {
		case i < 0:
			p.Findings = append(p.Findings, f)
		case f.Sidecar != nil && f.Sidecar.ConfigMap != "":
			p.Findings[i] = f
		}
	}
}

// Problem returns the finding for an error, with the place that it names.
func Problem(unit string, at object.Position, err error) tool.Finding {
	text := err.Error()
	if fault, ok := errors.AsType[*files.Error](err); ok {
		at, text = fault.Position, strings.TrimPrefix(text, fault.Position.String()+": ")
	}
	return tool.Finding{Level: tool.Blocks, Code: "CannotRun", Unit: unit, Text: text}.At(at)
}

// AddUnit takes in what git says of a unit. With a cluster, a dry run tells of what could not be rendered here.
func (p *Plan) AddUnit(u *explore.Unit, hasCluster bool) {
	secrets := redact.Values{}
	for _, secret := range u.Derived.Render.Secrets {
		secrets.Add(secret)
	}
	add := func(at object.Position, all ...tool.Finding) {
		for _, f := range all {
			f.Unit, f.Text = u.Name, secrets.Text(f.Text)
			p.Add(f.At(cmp.Or(object.Position{File: f.File, Line: f.Line}, at)))
		}
	}
	for _, err := range append(slices.Clip(u.Faults), u.Err) {
		if err != nil {
			add(u.At, Problem(u.Name, u.At, err))
		}
	}
	add(object.Position{}, u.Findings...)
	if d := u.Decryption; (d == nil || d.IsOptional) && slices.ContainsFunc(u.Notices, isOfPlaceholders) {
		p.Add(tool.Finding{Level: tool.Differs, Code: "Keys", Text: "Applications have files that sops encrypted; give install --sops-key-file with the keys that the old tool has"})
	}
	for _, d := range u.Declarations {
		for _, name := range u.Read {
			add(d.At, translators.ByTool[name].Losses(d)...)
		}
	}
	for _, m := range u.Manifests {
		add(m.Position, takeover.WatchesMetrics(m.ID, m.JSON, u.Read)...)
		for _, name := range u.Read {
			add(m.Position, translators.ByTool[name].Losses(desired.Declaration{ID: m.ID, JSON: m.JSON})...)
		}
	}
	for _, child := range u.Elsewhere {
		add(child.At, tool.Finding{Level: tool.Lost, Code: "OtherCluster", Text: child.Spec.Origin.ID.String() + " deploys to another cluster, which needs an agent of its own"})
	}
	for _, notice := range slices.Concat(u.Notices, u.Remarks) {
		if !slices.ContainsFunc(p.Findings, func(f tool.Finding) bool { return strings.HasSuffix(notice, f.Text) }) {
			add(object.Position{}, noticeOf(notice))
		}
	}
	if u.Skipped != "" && !hasCluster {
		add(u.At, tool.Finding{Level: tool.Differs, Code: "NotChecked", Text: "it is not rendered: " + u.Skipped + "; look again without --offline"})
	}
}

func isOfPlaceholders(notice string) bool { return strings.HasSuffix(notice, render.NotDecrypted) }

var placed = regexp.MustCompile(`^([^\s:]+):(\d+): (.*)`)

func noticeOf(text string) tool.Finding {
	f := tool.Finding{Level: tool.Differs, Code: "Notice", Text: text}
	if strings.HasSuffix(text, render.NotKnownOffline) || isOfPlaceholders(text) {
		f.Code = "NotChecked"
	}
	if parts := placed.FindStringSubmatch(text); parts != nil {
		f.File, f.Text = parts[1], parts[3]
		f.Line, _ = strconv.Atoi(parts[2]) // It has only digits.
	}
	return f
}

// WardOf returns a unit of a checkout as an agent would first see it.
func WardOf(u *explore.Unit) custody.Ward {
	return custody.Ward{Spec: u.Spec, Declaration: u.Declaration, Declares: u.Declarations, Progress: custody.Rendered}
}

// AddDryRun takes in what the first sync would do.
func (p *Plan) AddDryRun(report diff.Report) {
	for _, problem := range report.Problems {
		unit, text := unitOf(problem)
		if !slices.ContainsFunc(p.Findings, func(f tool.Finding) bool { return f.Level == tool.Blocks && f.Unit == unit && unit != "" }) {
			f := noticeOf(text)
			f.Level, f.Code, f.Unit = tool.Blocks, "CannotRun", unit
			p.Add(f)
		}
	}
	for _, skipped := range report.Skipped {
		unit, text := unitOf(skipped)
		p.Add(tool.Finding{Level: tool.Differs, Code: "NotChecked", Unit: unit, Text: "it is not compared with the cluster: " + text})
	}
	for _, c := range report.Changes {
		if c.Action != string(write.VerbAdopt) || c.Diff != "" {
			text := fmt.Sprintf("the first sync would %s %s; to see that before it happens, install with --suspended and run holdfast diff", cmp.Or(verbs[c.Action], c.Action), c.Object)
			p.Add(tool.Finding{Level: tool.Differs, Code: "WouldChange", Unit: c.Unit, Text: text})
		}
	}
}

var verbs = map[string]string{string(write.VerbAdopt): "change"}

func unitOf(sentence string) (unit, rest string) {
	if subject, text, found := strings.Cut(sentence, ": "); found && strings.HasPrefix(subject, "unit ") {
		return strings.TrimPrefix(subject, "unit "), text
	}
	return "", sentence
}

// Complete gives the findings what they lack of the installation: the address of its webhook, and one patch for all its sidecars.
func (p *Plan) Complete(webhookAddress string) {
	var sidecars []tool.Sidecar
	var last *tool.Finding
	for i := range p.Findings {
		f := &p.Findings[i]
		if f.Code == tool.CodeWebhook {
			f.Text = strings.Replace(f.Text, tool.WebhookAddress, webhookAddress, 1)
		}
		if f.Sidecar != nil {
			sidecars, last = append(sidecars, *f.Sidecar), f
		}
	}
	if last != nil {
		last.Manifest = renderers.SidecarPatch(sidecars)
	}
}

// Levels are in the order in which they are shown.
var Levels = []tool.Level{tool.Blocks, tool.Lost, tool.Differs}

// Sorted returns the findings, the gravest first. It is never nil.
func (p *Plan) Sorted() []tool.Finding {
	all := append([]tool.Finding{}, p.Findings...)
	slices.SortStableFunc(all, func(a, b tool.Finding) int { return slices.Index(Levels, a.Level) - slices.Index(Levels, b.Level) })
	return all
}

// shownAlike is how many findings with one cause are shown to a person.
const shownAlike = 3

// Abridged replaces most of the findings that give one advice by a count. It takes them sorted, and leaves all that block.
func Abridged(all []tool.Finding) (shown []tool.Finding) {
	type cause struct{ code, advice string }
	var causes []cause
	alike := map[cause][]tool.Finding{}
	for _, f := range all {
		c := cause{f.Code, f.Text[strings.LastIndex(f.Text, "; ")+1:]}
		if alike[c] == nil {
			causes = append(causes, c)
		}
		alike[c] = append(alike[c], f)
	}
	for _, c := range causes {
		group := alike[c]
		if first := group[0]; len(group) > shownAlike+1 && first.Level != tool.Blocks {
			group = append(group[:shownAlike], tool.Finding{Level: first.Level, Code: first.Code, Text: fmt.Sprintf("and %d more like these, which -o json lists", len(group)-shownAlike)})
		}
		shown = append(shown, group...)
	}
	return shown
}

// ToolsIn names the tools of whose objects a folder has any.
func ToolsIn(tree render.Tree, dir string) (names []string) {
	entries, _ := tree.List(dir) // A unit that needs it says so.
	for _, entry := range entries {
		name := path.Join(dir, entry)
		if mode, _, _ := tree.Stat(name); mode == fs.ModeDir && !strings.HasPrefix(entry, ".") {
			names = append(names, ToolsIn(tree, name)...)
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(entry)) {
			content, _ := tree.Read(name) // Likewise.
			names = append(names, toolsNamedIn(prose.Decode(content))...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func toolsNamedIn(content []byte) (names []string) {
	for _, t := range interop.Tools {
		if slices.ContainsFunc(t.Installers, func(installer string) bool {
			kind, group, _ := strings.Cut(installer, ".")
			return bytes.Contains(content, []byte(group+"/v")) && bytes.Contains(content, []byte(kind))
		}) {
			names = append(names, t.Name)
		}
	}
	return names
}
