package git

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// In version 2 a server first says what it can do, and then lists only the refs that it is asked for.

func (a *advertisement) readCapabilities(lines *pktline.Scanner) error {
	a.isV2 = true
	for lines.Scan() {
		name, value, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "=")
		switch {
		case len(lines.Bytes()) == 0:
			return nil
		case name == "fetch":
			a.capabilities = strings.Fields(value)
		case name == "object-format" && value == "sha256":
			return errSHA256
		}
	}
	return cutShort(lines)
}

func encodeCommand(name string, arguments []string) []byte {
	var out bytes.Buffer
	writeLine(&out, "command="+name)
	out.WriteString(delimiter)
	for _, argument := range arguments {
		writeLine(&out, argument)
	}
	out.WriteString(flush)
	return out.Bytes()
}

func isCommand(request []byte) bool { return bytes.HasPrefix(request[len(flush):], []byte("command=")) }

func encodeListing(prefixes []string) []byte {
	arguments := []string{"symrefs"}
	for _, prefix := range prefixes {
		arguments = append(arguments, "ref-prefix "+prefix)
	}
	return encodeCommand("ls-refs", arguments)
}

func (a *advertisement) readListing(stream io.Reader, wanted string) error {
	lines := pktline.NewScanner(stream)
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return nil
		}
		words := strings.Split(strings.TrimSuffix(string(lines.Bytes()), "\n"), " ")
		if len(words) < 2 {
			return errNotGit
		}
		if err := a.note(words[0], words[1], wanted); err != nil {
			return err
		}
		if words[1] == "HEAD" {
			a.head = valueOf(words[2:], "symref-target:")
		}
	}
	return cutShort(lines)
}

func (r request) encodeV2(offered []string) []byte {
	arguments := []string{"ofs-delta", "no-progress"}
	for _, want := range r.wants {
		arguments = append(arguments, "want "+want.String())
	}
	if r.depth > 0 && slices.Contains(offered, "shallow") {
		if r.thin && !r.have.IsZero() {
			arguments = append(arguments, "thin-pack", "shallow "+r.have.String())
		}
		arguments = append(arguments, fmt.Sprint("deepen ", r.depth))
	}
	if r.commitsOnly && slices.Contains(offered, "filter") {
		arguments = append(arguments, "filter tree:0")
	}
	if !r.have.IsZero() {
		arguments = append(arguments, "have "+r.have.String())
	}
	return encodeCommand("fetch", append(arguments, "done"))
}
