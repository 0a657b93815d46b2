package generated

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"time"
)

// HasAgedCertificate reports whether a generated certificate in the cluster has less than half of its life left.
func (found *Findings) HasAgedCertificate(now time.Time) bool {
	for _, s := range found.subjects {
		if slices.ContainsFunc(s.fields, func(f *field) bool { return f.live != nil && isAged(f.live.text, now) }) {
			return true
		}
	}
	return false
}

func isAged(text string, now time.Time) bool {
	// A caBundle has it in base64.
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
		text = string(decoded)
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	c, err := x509.ParseCertificate(block.Bytes)
	return err == nil && c.NotAfter.Sub(now) < now.Sub(c.NotBefore)
}
