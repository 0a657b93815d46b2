package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast-gitops/holdfast/internal/testing/manual"
)

func TestTheReferenceHasEveryCommand(t *testing.T) {
	t.Setenv("HOME", "~")
	for _, name := range []string{"XDG_CACHE_HOME", "HOLDFAST_NAME", "HOLDFAST_NAMESPACE"} {
		t.Setenv(name, "")
	}
	var page strings.Builder
	page.WriteString("# Commands\n\nThis page is made from the program's own help. [The command line](command-line.md) has exit codes and edge cases.\nThe flags that find the cluster and the agent are listed only for `status`, and work for every command that needs a cluster.\n")
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.HasParent() && cmd.Runnable() && !cmd.Hidden {
			describeCommand(&page, cmd)
		}
		for _, below := range cmd.Commands() {
			visit(below)
		}
	}
	visit(rootCommand())
	manual.Is(t, "../../../docs/reference/commands.md", page.String())
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	fmt.Fprintf(page, "\n## %s\n\n%s\n\n", cmd.CommandPath(), strings.TrimSpace(cmd.Short+".\n"+cmd.Long))
	fmt.Fprintf(page, "```bash\n%s\n```\n", strings.TrimSpace(strings.ReplaceAll(cmp.Or(cmd.Example, cmd.CommandPath()), "\n  ", "\n")))
	var rows []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		common := statusCommand().Flags().Lookup(f.Name)
		isCommon := common != nil && common.Usage == f.Usage && f.Name != "output"
		if f.Hidden || isCommon && cmd.Name() != "status" {
			return
		}
		value := "`" + f.DefValue + "`"
		if slices.Contains([]string{"", "[]", "false", "0s"}, f.DefValue) || f.Name == "cache-dir" {
			value = ""
		}
		rows = append(rows, fmt.Sprintf("| `--%s` | %s | %s |\n", f.Name, value, strings.ReplaceAll(f.Usage, "|", `\|`)))
	})
	if rows != nil {
		page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n" + strings.Join(rows, ""))
	}
}

// commandLine matches a holdfast command in a block or in a line of text, up to whatever ends its arguments.
var commandLine = regexp.MustCompile("(?m)(?:^ *|`|run: )holdfast ([a-z]+[^`|>#\n]*)")

func TestTheManualHasOnlyCommandsAndFlagsThatExist(t *testing.T) {
	workflows, _ := filepath.Glob("../../../examples/starter/.github/workflows/*")
	found := 0
	for _, file := range append(manual.Pages(t, "../../.."), workflows...) {
		text, _ := os.ReadFile(file)
		for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
			words := strings.Fields(match[1])
			if words[0] == "is" || words[0] == "completion" {
				continue // One is a line of output, and cobra adds the other when it runs.
			}
			found++
			cmd, _, err := rootCommand().Find(words)
			for _, word := range words {
				name, _, _ := strings.Cut(word, "=")
				if name, isFlag := strings.CutPrefix(name, "--"); isFlag && err == nil && name != "help" && cmd.Flags().Lookup(name) == nil {
					err = errors.New("there is no flag " + word)
				}
			}
			if err != nil {
				t.Errorf("%s: holdfast %s: %v", file, match[1], err)
			}
		}
	}
	if found < 100 {
		t.Errorf("only %d commands were found", found)
	}
}
