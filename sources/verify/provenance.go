package verify

import (
	"errors"
	"fmt"

	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"helm.sh/helm/v4/pkg/provenance"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Refusal says that something was read well, and is not to be trusted.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// Refuse returns a Refusal.
func Refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// HasKeyring reports whether a chart's provenance file can be checked.
func (s Signers) HasKeyring() bool { return len(s.pgp) > 0 }

// CheckProvenance is helm verify. The file's name has the chart's version, so that an old chart cannot pass for a new one.
func (s Signers) CheckProvenance(name string, chart, prov []byte) error {
	_, err := (&provenance.Signatory{KeyRing: s.pgp}).Verify(chart, prov, name)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return Refuse("%s is signed by a PGP key that is not trusted", name)
	default:
		return Refuse("the provenance file of %s is not valid: %s", name, prose.Line(err.Error(), 300))
	}
}
