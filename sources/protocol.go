package sources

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

	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

var (
	errNotGit    = errors.New("the server's answer is not git's smart protocol; is this the clone URL?")
	errSHA256    = errors.New("it is a SHA-256 repository, and only SHA-1 ones can be read")
	errNotOurRef = errors.New("it has no such commit")
)

// advertisement is what a server says first.
type advertisement struct {
	refs         refs
	capabilities []string
}

func (a advertisement) head() string {
	for _, capability := range a.capabilities {
		if branch, ok := strings.CutPrefix(capability, "symref=HEAD:"); ok {
			return branch
		}
	}
	return ""
}

// readAdvertisement keeps HEAD, branches, tags and the wanted ref. Hosts also list
// one for every pull request.
func readAdvertisement(stream io.Reader, wanted string) (advertisement, error) {
	a, lines, banner := advertisement{refs: refs{}}, pktline.NewScanner(stream), false
	for lines.Scan() {
		line, capabilities, first := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		if first {
			a.capabilities = strings.Fields(capabilities)
		}
		isFlush := len(lines.Bytes()) == 0
		switch hash, name, _ := strings.Cut(line, " "); {
		case hash == "#", isFlush && banner:
			banner = !isFlush
		case isFlush:
			return a, nil
		case hash == "version", hash == "shallow":
		case len(hash) == 64:
			return a, errSHA256
		case !plumbing.IsHash(hash):
			return a, errNotGit
		case strings.HasSuffix(name, "^{}"):
		case name == "HEAD", name == wanted, strings.HasPrefix(name, branchPrefix), strings.HasPrefix(name, tagPrefix):
			a.refs[name] = plumbing.NewHash(hash)
		}
	}
	// A list that is cut short must not pass for one without the newest tag.
	return a, serverError(cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
}

func serverError(err error) error {
	said, ok := errors.AsType[*pktline.ErrorLine](err)
	switch {
	case ok && strings.Contains(said.Text, "not our ref"):
		return errNotOurRef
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

func (r request) encode(offered []string) []byte {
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
	write := func(line string) { fmt.Fprintf(&out, "%04x%s\n", len(line)+5, line) }
	for _, want := range r.wants {
		write(strings.Join(append([]string{"want", want.String()}, chosen...), " "))
		chosen = nil
	}
	for _, option := range options {
		write(option)
	}
	if out.WriteString("0000"); !r.have.IsZero() {
		write("have " + r.have.String())
	}
	write("done")
	return out.Bytes()
}

// packIn passes over the acknowledgements, however many the server sends.
func packIn(answer io.Reader) (io.Reader, error) {
	stream := bufio.NewReader(answer)
	for lines := pktline.NewScanner(stream); ; {
		switch next, err := stream.Peek(5); {
		case err != nil:
			return nil, err
		case bytes.HasPrefix(next, []byte("PACK")):
			return stream, nil
		case next[4] <= byte(sideband.ErrorMessage):
			return sideband.NewDemuxer(sideband.Sideband64k, stream), nil
		case !lines.Scan():
			return nil, serverError(cmp.Or(lines.Err(), io.ErrUnexpectedEOF))
		}
	}
}
