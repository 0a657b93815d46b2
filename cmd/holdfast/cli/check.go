package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-gitops/holdfast/apply/plan"
	"github.com/holdfast-gitops/holdfast/cmd/holdfast/lint"
	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/kube/kinds"
	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/object/policy"
	"github.com/holdfast-gitops/holdfast/render"
	"github.com/holdfast-gitops/holdfast/sources"
)

type finding struct {
	// File is relative to the repository's root.
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

type checkReport struct {
	Units    int       `json:"units"`
	Objects  int       `json:"objects"`
	Problems []finding `json:"problems"`
	Notices  []string  `json:"notices,omitempty"`
	Skipped  []string  `json:"skipped,omitempty"`
}

func checkCommand() *cobra.Command {
	var s standIns
	var strict bool
	var schemas []string
	f := newFormat("github")
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Validate every holdfast.yaml below a folder, and render every unit",
		Long: "Check needs no cluster and no keys. What does not fit its kind is a problem, and what may be a slip is a notice.\n" +
			"It exits 1 for a problem, and with --strict also for a skipped unit, or a notice that no comment \"# holdfast: ok\" answers.",
		Example: "  holdfast check\n  holdfast check clusters --kube-version 1.34 --var region=eu -o github",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			at, err := s.locate(cmp.Or(first(args), "."))
			if err != nil {
				return err
			}
			w, err := newWorkspace(cmd.Context(), s)
			if err != nil {
				return err
			}
			defer w.close()
			w.keepCharts()
			standard := lint.Cluster{KubeVersion: s.kubeVersion}
			if standard.Schemas, err = w.readSchemas(cmd.Context(), schemas); err != nil {
				return err
			}
			w.offline.Placeholders, w.offline.KeepGoing, w.offline.FindsSlips = true, true, true
			found, at := w.surveyDisk(cmd.Context(), at, w.allUnits)
			w.checkGates(cmd.Context(), &found, at)
			standard.Tree = sources.Folder(at.root)
			report := check(found, standard)
			if err := show(cmd, f, report, func(o output) { report.print(o, at, f.name == "github") }); err != nil {
				return err
			}
			return report.verdict(strict)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "also fail for a notice, or a unit that is skipped")
	cmd.Flags().StringArrayVar(&schemas, "schemas", nil, "a folder of CRDs that the clusters have beside those in the render")
	s.addFlags(cmd.Flags())
	f.addFlag(cmd)
	return cmd
}

func (r checkReport) verdict(strict bool) error {
	// Nobody can do anything about the keys and the cluster that a pipeline lacks.
	notices := slices.DeleteFunc(slices.Clone(r.Notices), render.IsAboutStandIn)
	switch {
	case len(r.Problems) > 0:
		return badState{errors.New("found " + prose.Count(len(r.Problems), "problem"))}
	case strict && len(notices)+len(r.Skipped) > 0:
		return badState{fmt.Errorf("--strict: found %s, and skipped %s; to answer a notice, put \"# holdfast: ok\" on its line, or \"# holdfast: ok WORDS OF IT\" in holdfast.yaml", prose.Count(len(notices), "notice"), prose.Count(len(r.Skipped), "unit"))}
	default:
		return nil
	}
}

// note takes in the notices that no comment answers.
func (r *checkReport) note(answers lint.Answers, notices []string, files ...string) {
	for _, notice := range notices {
		if !answers.Cover(notice, files...) {
			r.Notices = append(r.Notices, notice)
		}
	}
}

// check takes what all clusters have in common as standard.
func check(s survey, standard lint.Cluster) checkReport {
	r, answers := checkReport{Problems: []finding{}}, lint.NewAnswers(standard.Tree)
	r.note(answers, s.notices, s.configFiles()...)
	for _, err := range s.faults {
		r.add(err, finding{})
	}
	type place struct {
		dir string
		id  object.ID
	}
	type owner struct {
		unit string
		at   object.Position
		// shares is set for an object of a chart's crds folder.
		shares bool
		// sharer has the unit's account, if it may share any object with others of that account.
		sharer *string
	}
	owners := map[place]owner{}
	for _, u := range s.units {
		r.note(answers, u.notices(), u.At.File, u.File)
		if u.Skipped != "" {
			r.Skipped = append(r.Skipped, "unit "+u.Name+" in "+u.dir+": "+u.Skipped)
			continue
		}
		r.Units, r.Objects = r.Units+1, r.Objects+len(u.Manifests)
		r.add(u.problem(), finding{File: cmp.Or(u.At.File, filepath.Join(u.dir, "holdfast.yaml")), Line: u.At.Line, Message: "unit " + u.Name + ": "})
		for _, m := range u.Manifests {
			key := place{u.dir, u.identify(m)}
			own := owner{unit: u.Name, at: m.Position, shares: u.Release.Shares(m.Position.File)}
			if u.Manner().SharesObjects {
				own.sharer = &u.ServiceAccount
			}
			other, taken := owners[key]
			isShared := own.shares || other.shares || own.sharer != nil && other.sharer != nil && *own.sharer == *other.sharer
			if taken && other.unit != u.Name && !isShared {
				r.add(files.Errorf(m.Position, "%s is also declared by unit %s at %s", m.ID, other.unit, other.at), finding{})
			}
			owners[key] = own
			_, options, err := manifest.Normalize(m.ID, m.JSON)
			if u.Origin.NeedsNamespaces && m.ID.Namespace == "" && kinds.IsSurelyNamespaced(m.ID) && options.Apply != policy.ApplySkip {
				r.add(files.Errorf(m.Position, "%s: %w", m.ID, plan.ErrNoNamespace), finding{})
			}
			if err != nil {
				r.add(files.Errorf(m.Position, "%s: %s", m.ID, u.Result.Secrets.MaskText(err.Error())), finding{})
			}
		}
	}
	for _, f := range s.lint(standard) {
		if f.Level == lint.Problem {
			r.Problems = append(r.Problems, finding{File: f.At.File, Line: f.At.Line, Message: f.Text})
		} else {
			r.note(answers, []string{f.String()}, append(s.configFiles(), f.Unit.File)...)
		}
	}
	slices.SortFunc(r.Problems, func(a, b finding) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Message, b.Message))
	})
	slices.Sort(r.Notices)
	r.Problems, r.Notices = slices.Compact(r.Problems), slices.Compact(r.Notices)
	return r
}

// identify cannot know which kinds have no namespace, so it can miss that two
// such objects are one, and never takes two for one.
func (u surveyed) identify(m object.Manifest) object.ID {
	m.ID.Namespace = cmp.Or(m.ID.Namespace, u.Namespace)
	return m.ID
}

// add takes errors apart. One without a place gets that of the fallback.
func (r *checkReport) add(err error, fallback finding) {
	switch err := err.(type) { //nolint:errorlint // Only the outermost place leads the text.
	case nil:
	case interface{ Unwrap() []error }:
		for _, one := range err.Unwrap() {
			r.add(one, fallback)
		}
	case *files.Error:
		r.Problems = append(r.Problems, finding{File: err.Position.File, Line: err.Position.Line, Message: err.Err.Error()})
	default:
		fallback.Message += err.Error()
		r.Problems = append(r.Problems, fallback)
	}
}

var (
	escapeData     = strings.NewReplacer("%", "%25").Replace
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace
)

func (r checkReport) print(o output, at place, forGitHub bool) {
	here, _ := os.Getwd()
	for _, p := range r.Problems {
		if forGitHub {
			o.say("::error file=%s,line=%d::%s", escapeProperty(p.File), max(p.Line, 1), escapeData(p.Message))
			continue
		}
		// An editor opens it from where the command ran.
		if relative, err := filepath.Rel(here, filepath.Join(at.root, p.File)); err == nil && !strings.Contains(p.File, "://") && !strings.HasPrefix(relative, "../../") {
			p.File = relative
		}
		o.say("%s:%d: %s", p.File, max(p.Line, 1), p.Message)
	}
	remark := func(kind string, lines []string) {
		for _, line := range lines {
			if forGitHub {
				o.say("::notice title=%s::%s", kind, escapeData(line))
			} else {
				o.say("%s: %s", kind, line)
			}
		}
	}
	remark("notice", r.Notices)
	remark("skipped", r.Skipped)
	summary := fmt.Sprintf("checked %s with %s", prose.Count(r.Units, "unit"), prose.Count(r.Objects, "object"))
	if len(r.Skipped) > 0 {
		summary += fmt.Sprintf(", and could not check %s, for which only --strict fails", prose.Count(len(r.Skipped), "unit"))
	}
	o.say("%s", summary)
}
