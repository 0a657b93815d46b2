package verify

import "testing"

func FuzzCosign(f *testing.F) {
	const digest = "sha256:00"
	f.Add(`{"critical": {"type": "cosign container image signature", "image": {"docker-manifest-digest": "sha256:00"}}}`, `{"Payload": {"body": "e30=", "logID": "00"}}`)
	f.Fuzz(func(t *testing.T, payload, entry string) {
		annotations := map[string]string{
			"dev.cosignproject.cosign/signature": "AA==", "dev.sigstore.cosign/bundle": entry,
			"dev.sigstore.cosign/certificate": "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n",
		}
		if (Signers{}).CheckLayer(digest, []byte(payload), annotations) == nil || (Signers{}).CheckBundle(digest, []byte(payload)) == nil {
			t.Error("it is trusted without a key")
		}
	})
}
