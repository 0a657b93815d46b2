package sources

import (
	"fmt"

	"github.com/holdfast-gitops/holdfast/sources/git"
	"github.com/holdfast-gitops/holdfast/sources/verify"
	"github.com/holdfast-gitops/holdfast/sources/wire"
)

// Credentials give access to one host. They cannot be printed.
type Credentials struct{ inner wire.Credentials }

// ParseCredentials reads the data of a Secret by the usual names of its keys.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	inner, err := wire.ParseCredentials(data)
	return Credentials{inner}, err
}

// Format prints a placeholder for every verb.
func (c Credentials) Format(f fmt.State, verb rune) { c.inner.Format(f, verb) }

// Signers are the keys whose signatures are trusted. The zero value trusts none.
type Signers struct {
	inner verify.Signers
	inGit git.Signed
}

// Identity is who may sign an artifact without a key of their own. Each field is matched exactly,
// unless it has one of ^ $ * ? \ ( [ |. It is then a regular expression for the whole value.
type Identity struct{ Issuer, Subject string }

// ParseSigners reads the data of a Secret: PGP keys named *.asc or *.gpg, SSH public keys, one
// to a line, named *.sshpub, and cosign's public keys, named *.pub.
func ParseSigners(data map[string][]byte) (Signers, error) { return ParseKeylessSigners(data, nil) }

// ParseKeylessSigners also trusts some identities, under the root in the key trusted_root.json.
func ParseKeylessSigners(data map[string][]byte, identities []Identity) (Signers, error) {
	trusted := make([]verify.Identity, len(identities))
	for i, identity := range identities {
		trusted[i] = verify.Identity(identity)
	}
	inner, err := verify.Parse(data, trusted)
	return Signers{inner: inner}, err
}

// InGit has them check the "commit", the "tag" or "both", in place of whichever the
// ref points at.
func (s Signers) InGit(signed string) Signers {
	s.inGit = git.Signed(signed)
	return s
}
