package git

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

var (
	errNotGit       = errors.New("the server's answer is not git's smart protocol; is this the clone URL?")
	errSHA256       = errors.New("it is a SHA-256 repository, and only SHA-1 ones can be read")
	errNoSuchCommit = errors.New("it has no such commit")
)

// These end a message, and in version 2 a part of one.
const (
	flush     = "0000"
	delimiter = "0001"
)

// advertisement is what a server says first.
type advertisement struct {
	isV2 bool
	refs refs
	// head is the full name of the default branch, if the server says.
	head string
	// capabilities are those of version 0, or the features of fetch in version 2.
	capabilities []string
}

// note keeps HEAD, branches, tags and the wanted ref. Hosts also list one for every pull request.
func (a *advertisement) note(hash, name, wanted string) error {
	switch {
	case len(hash) == 64:
		return errSHA256
	case !plumbing.IsHash(hash):
		return errNotGit
	case strings.HasSuffix(name, "^{}"):
	case name == "HEAD", name == wanted, strings.HasPrefix(name, branchPrefix), strings.HasPrefix(name, tagPrefix):
		a.refs[name] = plumbing.NewHash(hash)
	}
	return nil
}

// valueOf returns what follows a prefix in the first word that has it.
func valueOf(words []string, prefix string) string {
	for _, word := range words {
		if value, ok := strings.CutPrefix(word, prefix); ok {
			return value
		}
	}
	return ""
}

// cutShort is for a list without its end, which must not pass for one without the newest tag.
func cutShort(lines *pktline.Scanner) error {
	return serverError(cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

func readAdvertisement(stream io.Reader, wanted string) (advertisement, error) {
	a, lines, banner := advertisement{refs: refs{}}, pktline.NewScanner(stream), false
	for lines.Scan() {
		line, capabilities, first := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		if first {
			a.capabilities = strings.Fields(capabilities)
			a.head = valueOf(a.capabilities, "symref=HEAD:")
		}
		isFlush := len(lines.Bytes()) == 0
		switch hash, name, _ := strings.Cut(line, " "); {
		case hash == "#", isFlush && banner:
			banner = !isFlush
		case isFlush:
			return a, nil
		case line == "version 2":
			return a, a.readCapabilities(lines)
		case hash == "version", hash == "shallow":
		default:
			if err := a.note(hash, name, wanted); err != nil {
				return a, err
			}
		}
	}
	return a, cutShort(lines)
}

func serverError(err error) error {
	said, ok := errors.AsType[*pktline.ErrorLine](err)
	switch {
	case ok:
		return fmt.Errorf("the server says: %s", prose.Line(said.Text, 200))
	case errors.Is(err, pktline.ErrInvalidPktLen):
		return errNotGit
	default:
		return err
	}
}

// request asks for a pack.
type request struct {
	wants []plumbing.Hash
	have  plumbing.Hash
	// depth is the number of commits, or zero for all.
	depth int
	// thin says that the client has the files of have, and none of its history.
	thin bool
	// commitsOnly is a wish.
	commitsOnly bool
}

func (a advertisement) encode(r request) []byte {
	if a.isV2 {
		return r.encodeV2(a.capabilities)
	}
	return r.encodeV0(a.capabilities)
}

func writeLine(out *bytes.Buffer, line string) { fmt.Fprintf(out, "%04x%s\n", len(line)+5, line) }

func (r request) encodeV0(offered []string) []byte {
	var chosen []string
	choose := func(alternatives ...string) bool {
		i := slices.IndexFunc(alternatives, func(name string) bool { return slices.Contains(offered, name) })
		if i >= 0 {
			chosen = append(chosen, alternatives[i])
		}
		return i >= 0
	}
	choose("multi_ack_detailed", "multi_ack")
	choose("side-band-64k", "side-band")
	choose("ofs-delta")
	choose("no-progress")
	var options []string
	if r.depth > 0 && choose("shallow") {
		if r.thin && !r.have.IsZero() {
			choose("thin-pack") // Without it git sends the files of a shallow commit again.
			options = append(options, "shallow "+r.have.String())
		}
		options = append(options, fmt.Sprint("deepen ", r.depth))
	}
	if r.commitsOnly && choose("filter") {
		options = append(options, "filter tree:0")
	}
	var out bytes.Buffer
	write := func(line string) { writeLine(&out, line) }
	for _, want := range r.wants {
		write(strings.Join(append([]string{"want", want.String()}, chosen...), " "))
		chosen = nil
	}
	for _, option := range options {
		write(option)
	}
	out.WriteString(flush)
	if !r.have.IsZero() {
		write("have " + r.have.String())
	}
	write("done")
	return out.Bytes()
}

// packIn passes over the acknowledgements and sections before it, however many the server sends.
func packIn(answer io.Reader) (io.Reader, error) {
	stream := bufio.NewReader(answer)
	for lines := pktline.NewScanner(stream); ; {
		switch next, err := stream.Peek(5); {
		case err != nil:
			return nil, err
		case bytes.HasPrefix(next, []byte("PACK")):
			return stream, nil
		case bytes.HasPrefix(next, []byte(delimiter)):
			_, _ = stream.Discard(len(delimiter)) // It has just been seen.
		case next[4] <= byte(sideband.ErrorMessage):
			return sideband.NewDemuxer(sideband.Sideband64k, stream), nil
		case !lines.Scan():
			return nil, cutShort(lines)
		}
	}
}
