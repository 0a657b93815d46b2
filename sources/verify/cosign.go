package verify

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// These tell a signature from an attestation, which the same key may make of something that it does not approve.
const (
	signaturePredicate = "https://sigstore.dev/cosign/sign/v1"
	signaturePayload   = "cosign container image signature"
)

// ErrNoSignature is for an attestation.
var ErrNoSignature = errors.New("it has no signature of cosign")

// HasCosign reports whether cosign's signatures can be checked.
func (s Signers) HasCosign() bool { return len(s.cosign)+len(s.identities) > 0 }

// CheckBundle checks a signature of a manifest's digest as cosign 3 writes it.
func (s Signers) CheckBundle(digest string, encoded []byte) error {
	var signed bundle.Bundle
	if err := signed.UnmarshalJSON(encoded); err != nil {
		return errors.New("its signature is malformed")
	}
	algorithm, inHex, _ := strings.Cut(digest, ":")
	sum, err := hex.DecodeString(inHex)
	if err != nil {
		return err
	}
	result, err := s.check(&signed, func() verify.ArtifactPolicyOption { return verify.WithArtifactDigest(algorithm, sum) })
	if err == nil && result.Statement != nil && result.Statement.PredicateType != signaturePredicate {
		return ErrNoSignature
	}
	return err
}

// CheckLayer checks one as cosign 2 writes it: a payload that names the digest, with the rest in the layer's annotations.
func (s Signers) CheckLayer(digest string, payload []byte, annotations map[string]string) error {
	var claim struct {
		Critical struct {
			Type  string
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
		}
	}
	if json.Unmarshal(payload, &claim) != nil || claim.Critical.Type != signaturePayload || claim.Critical.Image.Digest != digest {
		return errors.New("its signature is one of something else")
	}
	signed, err := bundleOf(payload, annotations)
	if err != nil {
		return errors.New("its signature is malformed")
	}
	_, err = s.check(signed, func() verify.ArtifactPolicyOption { return verify.WithArtifact(bytes.NewReader(payload)) })
	return err
}

// check asks for the artifact anew for each key, since a try reads it to its end.
func (s Signers) check(signed *bundle.Bundle, artifact func() verify.ArtifactPolicyOption) (*verify.VerificationResult, error) {
	if signed.GetVerificationMaterial().GetPublicKey() == nil {
		return s.checkKeyless(signed, artifact())
	}
	// A key needs no log to vouch for the time.
	for _, key := range s.cosign {
		material := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(key, time.Time{}, time.Time{}), nil
		})
		verifier, err := verify.NewVerifier(material, verify.WithNoObserverTimestamps())
		if err != nil {
			return nil, err
		}
		if result, err := verifier.Verify(signed, verify.NewPolicy(artifact(), verify.WithKey())); err == nil {
			return result, nil
		}
	}
	return nil, errors.New("no trusted key has signed it")
}

// checkKeyless demands a proof from each kind of log that the trusted root has.
func (s Signers) checkKeyless(signed *bundle.Bundle, artifact verify.ArtifactPolicyOption) (*verify.VerificationResult, error) {
	if len(s.identities) == 0 {
		return nil, errors.New("it is signed keyless, and no identity is trusted")
	}
	demands := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(s.root.RekorLogs()) > 0 {
		demands = append(demands, verify.WithTransparencyLog(1))
	}
	if len(s.root.CTLogs()) > 0 {
		demands = append(demands, verify.WithSignedCertificateTimestamps(1))
	}
	verifier, err := verify.NewVerifier(s.root, demands...)
	if err != nil {
		return nil, err
	}
	var identities []verify.PolicyOption
	for _, identity := range s.identities {
		identities = append(identities, verify.WithCertificateIdentity(identity))
	}
	result, err := verifier.Verify(signed, verify.NewPolicy(artifact, identities...))
	if err != nil {
		return nil, fmt.Errorf("its keyless signature is not trusted: %s", prose.Line(err.Error(), 500))
	}
	return result, nil
}

// bundleOf puts a signature of cosign 2 into the form that sigstore-go checks.
func bundleOf(payload []byte, annotations map[string]string) (*bundle.Bundle, error) {
	raw, err := base64.StdEncoding.DecodeString(annotations["dev.cosignproject.cosign/signature"])
	if err != nil {
		return nil, err
	}
	material, err := materialOf(annotations)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(payload)
	message := &protocommon.MessageSignature{Signature: raw, MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]}}
	return bundle.NewBundle(&protobundle.Bundle{
		MediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1", VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: message},
	})
}

func materialOf(annotations map[string]string) (*protobundle.VerificationMaterial, error) {
	certificate, _ := pem.Decode([]byte(annotations["dev.sigstore.cosign/certificate"]))
	if certificate == nil {
		return &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}}, nil
	}
	chain := &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: certificate.Bytes}}}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_X509CertificateChain{X509CertificateChain: chain}}
	if encoded := annotations["dev.sigstore.cosign/rfc3161timestamp"]; encoded != "" {
		var stamp struct{ SignedRFC3161Timestamp []byte }
		if err := json.Unmarshal([]byte(encoded), &stamp); err != nil {
			return nil, err
		}
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp.SignedRFC3161Timestamp}}}
	}
	if encoded := annotations["dev.sigstore.cosign/bundle"]; encoded != "" {
		entry, err := logEntryOf([]byte(encoded))
		if err != nil {
			return nil, err
		}
		material.TlogEntries = append(material.TlogEntries, entry)
	}
	return material, nil
}

func logEntryOf(encoded []byte) (*protorekor.TransparencyLogEntry, error) {
	var promise struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	var kind struct{ APIVersion, Kind string }
	if err := json.Unmarshal(encoded, &promise); err != nil {
		return nil, err
	}
	logID, err := hex.DecodeString(promise.Payload.LogID)
	if err := cmp.Or(err, json.Unmarshal(promise.Payload.Body, &kind)); err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex: promise.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: logID}, IntegratedTime: promise.Payload.IntegratedTime,
		KindVersion: &protorekor.KindVersion{Kind: kind.Kind, Version: kind.APIVersion}, CanonicalizedBody: promise.Payload.Body,
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: promise.SignedEntryTimestamp},
	}, nil
}
