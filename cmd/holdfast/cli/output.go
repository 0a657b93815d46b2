package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const maxLine = 4000

// output is the one way to the terminal for text from a cluster or from git.
type output struct {
	io.Writer
	// width is zero unless it is a terminal.
	width  int
	colour bool
}

func newOutput(cmd *cobra.Command) output {
	o := output{Writer: cmd.OutOrStdout()}
	if file, ok := o.Writer.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		o.width, _, _ = term.GetSize(int(file.Fd()))
		o.colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return o
}

func sayTo(w io.Writer) func(string, ...any) { return output{Writer: w}.say }

func (o output) say(format string, args ...any) {
	o.put(prose.Line(fmt.Sprintf(format, args...), maxLine))
}

// put takes a line that is already clean.
func (o output) put(line string) { _, _ = fmt.Fprintln(o, line) }

const bold, red, green, yellow, cyan = "1", "31", "32", "33", "36"

var colours = map[string]string{
	"Synced": green, "Healthy": green, "Failed": red, "Degraded": red, "RolledBack": red, "Held": yellow, "Suspended": yellow, "Unknown": yellow,
	"Syncing": cyan, "Waiting": cyan, "Progressing": cyan,
}

func (o output) paint(colour, text string) string {
	if !o.colour || colour == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// table aligns rows. On a terminal it cuts the last column to fit.
func (o output) table(indent string, rows [][]string) { o.alignedWith(nil, indent, rows) }

// alignedWith is table, with room for other rows too.
func (o output) alignedWith(others [][]string, indent string, rows [][]string) {
	var widths []int
	for _, row := range slices.Concat(others, rows) {
		for i := range row {
			if row[i] = prose.Line(row[i], maxLine); i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for _, row := range rows {
		line, used := indent, len(indent)
		for i, cell := range row {
			if room := o.width - used; i == len(row)-1 && room >= 30 && len(row) > 2 {
				cell = prose.Line(cell, room)
			}
			line += o.paint(colours[cell], cell) + strings.Repeat(" ", max(widths[i]-utf8.RuneCountInString(cell), 0)+2)
			used += widths[i] + 2
		}
		o.put(strings.TrimRight(line, " "))
	}
}

// fields prints pairs of label and value, and leaves out those without a value.
func (o output) fields(pairs ...string) {
	var rows [][]string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			rows = append(rows, []string{pair[0] + ":", pair[1]})
		}
	}
	o.table("", rows)
}

// section prints nothing without lines.
func (o output) section(title string, lines []string) {
	if len(lines) > 0 {
		o.heading(title)
	}
	for _, line := range lines {
		o.put("  " + prose.Line(line, maxLine))
	}
}

func (o output) heading(title string) { o.put("\n" + o.paint(bold, title)) }

// format is the value of --output.
type format struct {
	name string
	// more are the command's own, beside json and yaml.
	more []string
}

func newFormat(more ...string) format { return format{more: more} }

func (f *format) choices() []string { return append(slices.Clip(f.more), "json", "yaml") }

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.choices(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.choices(), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if f.name = name; !slices.Contains(f.choices(), name) {
		return errors.New("it must be one of " + strings.Join(f.choices(), ", "))
	}
	return nil
}

// show prints a value in the chosen format, or else has text print it.
func show[T any](cmd *cobra.Command, f format, value T, text func(output)) error {
	if f.name != "json" && f.name != "yaml" {
		text(newOutput(cmd))
		return nil
	}
	encoded, err := json.MarshalIndent(value, "", "  ")
	// JSON leaves DEL and the C1 controls as they are.
	encoded = append(prose.EscapeControls(encoded), '\n')
	if err == nil && f.name == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = cmd.OutOrStdout().Write(encoded)
	}
	return err
}

func age(stamp string) string {
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return "-"
	}
	return duration.HumanDuration(max(time.Since(at), 0))
}

func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s (--timeout)", timeout))
}
