package sources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/below/prose"
)

const (
	pgpSignature = "-----BEGIN PGP SIGNATURE-----"
	sshSignature = "-----BEGIN SSH SIGNATURE-----"
	pgpKey       = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
)

// Signers are the keys whose signatures are trusted. The zero value trusts none.
type Signers struct {
	pgp openpgp.EntityList
	ssh []ssh.PublicKey
}

// ParseSigners reads the data of a Secret: armored PGP keys named *.asc, and SSH
// public keys, one to a line, named *.sshpub.
func ParseSigners(data map[string][]byte) (s Signers, err error) {
	for _, name := range slices.Sorted(maps.Keys(data)) {
		switch text := string(prose.Decode(data[name])); {
		case strings.HasSuffix(name, ".asc") && !s.addPGP(text):
			return Signers{}, fmt.Errorf("%s is not an armored PGP public key", name)
		case strings.HasSuffix(name, ".sshpub") && !s.addSSH(text):
			return Signers{}, fmt.Errorf("%s has a line that is not an SSH public key", name)
		}
	}
	if len(s.pgp)+len(s.ssh) == 0 {
		return s, errors.New("it has no key whose name ends in .asc or .sshpub")
	}
	return s, nil
}

func (s *Signers) addPGP(text string) bool {
	blocks := strings.Split(text, pgpKey)[1:]
	for _, block := range blocks {
		ring, err := openpgp.ReadArmoredKeyRing(strings.NewReader(pgpKey + block))
		if err != nil {
			return false
		}
		s.pgp = append(s.pgp, ring...)
	}
	return len(blocks) > 0
}

func (s *Signers) addSSH(text string) bool {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return false
		}
		s.ssh = append(s.ssh, key)
	}
	return true
}

// verify checks what the ref points at: an annotated tag, or else a commit.
func (s *Source) verify(ctx context.Context, snapshot Snapshot) error {
	if s.options.Signers == nil {
		return nil
	}
	signers, err := s.options.Signers(ctx)
	tree, isGit := snapshot.Tree.(*gitTree)
	if err != nil {
		return err
	} else if !isGit {
		return errors.New("signed revisions are required, and only git's signatures can be checked")
	}
	kind, content, err := tree.objects.content(tree.tip)
	if err != nil {
		return err
	}
	subject, role := "commit "+tree.commit.String()[:7], "committer"
	payload, signature := splitCommit(content)
	if kind == plumbing.TagObject {
		payload, signature = splitTag(content)
		subject, role = "tag "+prose.Line(header(content, "tag"), 100), "tagger"
		// An old release, signed, could otherwise be offered under a newer name.
		if name, ok := strings.CutPrefix(s.git.ref, tagPrefix); ok && name != header(payload, "tag") {
			return fmt.Errorf("the ref %s points at %s, which was made under another name", s.git.ref, subject)
		}
	}
	if err := signers.check(payload, signature); err != nil {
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
	start := max(bytes.LastIndex(tag, []byte("\n"+pgpSignature)), bytes.LastIndex(tag, []byte("\n"+sshSignature)))
	if start < 0 {
		return tag, nil
	}
	return tag[:start+1], tag[start+1:]
}

// check returns the end of a sentence about the signed object.
func (s Signers) check(payload, signature []byte) error {
	switch {
	case signature == nil:
		return errors.New("is not signed")
	case bytes.HasPrefix(signature, []byte(pgpSignature)):
		return s.checkPGP(payload, signature)
	case bytes.HasPrefix(signature, []byte(sshSignature)):
		return s.checkSSH(payload, signature)
	default:
		return errors.New("has a signature that is neither PGP nor SSH")
	}
}

func (s Signers) checkPGP(payload, signature []byte) error {
	_, err := openpgp.CheckArmoredDetachedSignature(s.pgp, bytes.NewReader(payload), bytes.NewReader(signature), nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return fmt.Errorf("is signed by the PGP key %s, which is not trusted", issuer(bytes.NewReader(signature)))
	default:
		return fmt.Errorf("has an invalid signature by the PGP key %s: %w", issuer(bytes.NewReader(signature)), err)
	}
}

func issuer(signature io.Reader) string {
	if block, err := armor.Decode(signature); err == nil {
		first, _ := packet.Read(block.Body)
		if parsed, ok := first.(*packet.Signature); ok && len(parsed.IssuerFingerprint) > 0 {
			return fmt.Sprintf("%X", parsed.IssuerFingerprint)
		} else if ok && parsed.IssuerKeyId != nil {
			return fmt.Sprintf("%016X", *parsed.IssuerKeyId)
		}
	}
	return "(unnamed)"
}

func (s Signers) checkSSH(payload, signature []byte) error {
	parsed, err := sshsig.Unarmor(signature)
	if err != nil {
		return errors.New("has a malformed SSH signature")
	}
	fingerprint := ssh.FingerprintSHA256(parsed.PublicKey)
	i := slices.IndexFunc(s.ssh, func(key ssh.PublicKey) bool { return ssh.FingerprintSHA256(key) == fingerprint })
	if i < 0 {
		return fmt.Errorf("is signed by the SSH key %s, which is not trusted", fingerprint)
	}
	if sshsig.Verify(bytes.NewReader(payload), parsed, s.ssh[i], parsed.HashAlgorithm, "git") != nil {
		return fmt.Errorf("has an invalid signature by the SSH key %s", fingerprint)
	}
	return nil
}
