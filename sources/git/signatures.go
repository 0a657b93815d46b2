package git

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/sources/verify"
)

// Signed says what must have a signature.
type Signed string

// The values of Signed. Tip is what the ref points at: an annotated tag, or else a commit.
const (
	Tip          Signed = ""
	Commit       Signed = "commit"
	Tag          Signed = "tag"
	TagAndCommit Signed = "both"
)

// Verify checks the last snapshot.
func (s *Source) Verify(signers verify.Signers, what Signed) error {
	tree := s.last
	switch {
	case what == Commit:
		return s.verifyObject(signers, tree.commit)
	case what != Tip && tree.tip == tree.commit:
		return fmt.Errorf("a signed tag is required, and the ref points at the commit %.7s", tree.commit)
	case what == TagAndCommit:
		return cmp.Or(s.verifyObject(signers, tree.tip), s.verifyObject(signers, tree.commit))
	default:
		return s.verifyObject(signers, tree.tip)
	}
}

func (s *Source) verifyObject(signers verify.Signers, hash plumbing.Hash) error {
	kind, content, err := s.last.objects.content(hash)
	if err != nil {
		return err
	}
	subject, role := "commit "+hash.String()[:7], "committer"
	payload, signature := splitCommit(content)
	if kind == plumbing.TagObject {
		payload, signature = splitTag(content)
		subject, role = "tag "+prose.Line(header(content, "tag"), 100), "tagger"
		// An old release, signed, could otherwise be offered under a newer name.
		if name, ok := strings.CutPrefix(s.chosen, tagPrefix); ok && name != header(payload, "tag") {
			return fmt.Errorf("the ref %s points at %s, which was made under another name", s.chosen, subject)
		}
	}
	if err := signers.CheckDetached(payload, signature); err != nil {
		person, _, _ := strings.Cut(header(content, role), ">")
		return fmt.Errorf("%s, which names %s> as its %s, %w", subject, prose.Line(person, 100), role, err)
	}
	return nil
}

func header(object []byte, name string) string {
	headers, _, _ := strings.Cut(string(object), "\n\n")
	_, rest, _ := strings.Cut("\n"+headers, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// splitCommit works on the bytes that were signed, which decoding and encoding
// a commit would not give back.
func splitCommit(commit []byte) (payload, signature []byte) {
	inHeaders, inSignature := true, false
	for line := range bytes.Lines(commit) {
		inHeaders = inHeaders && line[0] != '\n'
		if rest, ok := bytes.CutPrefix(line, []byte("gpgsig ")); inHeaders && ok && signature == nil {
			signature, inSignature = slices.Clone(rest), true
		} else if inSignature = inSignature && line[0] == ' '; inSignature {
			signature = append(signature, line[1:]...)
		} else {
			payload = append(payload, line...)
		}
	}
	return payload, signature
}

func splitTag(tag []byte) (payload, signature []byte) {
	start := max(bytes.LastIndex(tag, []byte("\n"+verify.PGPSignature)), bytes.LastIndex(tag, []byte("\n"+verify.SSHSignature)))
	if start < 0 {
		return tag, nil
	}
	return tag[:start+1], tag[start+1:]
}
