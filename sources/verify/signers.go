// Package verify decides whether trusted keys have signed something. It makes no request.
package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

const (
	// TrustedRootKey is the name of Sigstore's trusted root in a Secret.
	TrustedRootKey = "trusted_root.json"
	pgpKey         = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
)

// Signers are the keys whose signatures are trusted. The zero value trusts none.
type Signers struct {
	pgp    openpgp.EntityList
	ssh    []ssh.PublicKey
	cosign []signature.Verifier
	// identities are those that may sign without a key of their own, under root.
	identities []verify.CertificateIdentity
	root       *root.TrustedRoot
	// digest is the same for Signers that trust the same.
	digest [sha256.Size]byte
}

// Identity is who may sign keyless. Each field is matched exactly, unless it has one
// of the characters in patternMarks. It is then a regular expression for the whole value.
type Identity struct{ Issuer, Subject string }

const patternMarks = `^$*?\([|`

func patternOf(text string) string {
	if !strings.ContainsAny(text, patternMarks) {
		text = regexp.QuoteMeta(text)
	}
	return "^(?:" + text + ")$"
}

// Digest is the same for Signers that trust the same.
func (s Signers) Digest() [sha256.Size]byte { return s.digest }

// Parse reads the data of a Secret.
func Parse(data map[string][]byte, identities []Identity) (Signers, error) {
	var s Signers
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if err := s.add(name, data[name]); err != nil {
			return Signers{}, fmt.Errorf("%s %w", name, err)
		}
		_, _ = fmt.Fprintf(sum, "%q %x\n", name, data[name])
	}
	for _, identity := range identities {
		matcher, err := verify.NewShortCertificateIdentity("", patternOf(identity.Issuer), "", patternOf(identity.Subject))
		if err != nil {
			return Signers{}, fmt.Errorf("an identity: %w", err)
		}
		s.identities = append(s.identities, matcher)
		_, _ = fmt.Fprintf(sum, "%q\n", identity)
	}
	sum.Sum(s.digest[:0])
	switch {
	case len(identities) > 0 && s.root == nil:
		return Signers{}, errors.New("it has no key " + TrustedRootKey + ", which identities need")
	case len(s.pgp)+len(s.ssh)+len(s.cosign)+len(s.identities) == 0:
		return Signers{}, errors.New("it has no key whose name ends in .asc, .gpg, .sshpub or .pub")
	default:
		return s, nil
	}
}

// add returns the end of a sentence about the key.
func (s *Signers) add(name string, content []byte) (err error) {
	text := prose.Decode(content)
	switch ending := path.Ext(name); {
	case ending == ".asc" && !s.addPGP(string(text)):
		return errors.New("is not an armored PGP public key")
	case ending == ".sshpub" && !s.addSSH(string(text)):
		return errors.New("has a line that is not an SSH public key")
	case ending == ".gpg":
		s.addKeyring(content)
	case ending == ".pub":
		return s.addCosign(text)
	case name == TrustedRootKey:
		if s.root, err = root.NewTrustedRootFromJSON(text); err != nil {
			return errors.New("is not a trusted root of Sigstore")
		}
	}
	return nil
}

// addKeyring passes over what is none, since a Secret may hold other files beside its keys.
func (s *Signers) addKeyring(content []byte) {
	if ring, err := openpgp.ReadKeyRing(bytes.NewReader(content)); err == nil {
		s.pgp = append(s.pgp, ring...)
	} else {
		s.addPGP(string(prose.Decode(content)))
	}
}

// addCosign passes over what is not PEM, since SSH keys are often named *.pub too.
func (s *Signers) addCosign(text []byte) error {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		key, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
		if err != nil {
			return errors.New("is not a public key of cosign")
		}
		verifier, err := signature.LoadDefaultVerifier(key)
		if err != nil {
			return errors.New("is a kind of key that cosign does not sign with")
		}
		s.cosign = append(s.cosign, verifier)
	}
	return nil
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
