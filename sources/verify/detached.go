package verify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// These begin the two kinds of signature that git has.
const (
	PGPSignature = "-----BEGIN PGP SIGNATURE-----"
	SSHSignature = "-----BEGIN SSH SIGNATURE-----"
)

// CheckDetached returns the end of a sentence about the signed object.
func (s Signers) CheckDetached(payload, signature []byte) error {
	switch {
	case signature == nil:
		return errors.New("is not signed")
	case bytes.HasPrefix(signature, []byte(PGPSignature)):
		return s.checkPGP(payload, signature)
	case bytes.HasPrefix(signature, []byte(SSHSignature)):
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
