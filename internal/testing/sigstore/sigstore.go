// Package sigstore signs artifacts keyless, for tests. It panics where a test would fail.
package sigstore

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protodsse "github.com/sigstore/protobuf-specs/gen/pb-go/dsse"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
)

// Authority is sigstore-go's own for tests. It has no log of certificates, so its root names none.
type Authority struct{ *ca.VirtualSigstore }

// Root returns its trusted_root.json.
func (a Authority) Root() string {
	logs := a.RekorLogs()
	for id, log := range logs {
		log.ID = must(hex.DecodeString(id))
	}
	return string(must(must(root.NewTrustedRoot(root.TrustedRootMediaType01, a.FulcioCertificateAuthorities(), nil, a.TimestampingAuthorities(), logs)).MarshalJSON()))
}

// Issuer is that of all its certificates.
const Issuer = "https://issuer.example.com"

// SignAsCosign2 follows specs/SIGNATURE_SPEC.md of sigstore/cosign.
func (a Authority) SignAsCosign2(ctx context.Context, to *remote.Repository, ref, subject string) {
	target := must(to.Resolve(ctx, ref))
	digest := target.Digest.String()
	payload := fmt.Appendf(nil, `{"critical":{"identity":{"docker-reference":""},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"},"optional":null}`, digest)
	entity := must(a.Sign(subject, Issuer, payload))
	entry := must(entity.TlogEntries())[0]
	logged := tlog.RekorPayload{Body: entry.Body(), IntegratedTime: entry.IntegratedTime().Unix(), LogIndex: entry.LogIndex(), LogID: must(a.RekorLogID())}
	layer := must(oras.PushBytes(ctx, to, "application/vnd.dev.cosign.simplesigning.v1+json", payload))
	layer.Annotations = map[string]string{
		"dev.cosignproject.cosign/signature": base64.StdEncoding.EncodeToString(must(entity.SignatureContent()).Signature()),
		"dev.sigstore.cosign/certificate":    string(must(cryptoutils.MarshalCertificateToPEM(must(entity.VerificationContent()).Certificate()))),
		"dev.sigstore.cosign/bundle": string(must(json.Marshal(struct {
			SignedEntryTimestamp []byte
			Payload              tlog.RekorPayload
		}{must(a.RekorSignPayload(logged)), logged}))),
	}
	manifest := must(oras.PackManifest(ctx, to, oras.PackManifestVersion1_0, ocispec.MediaTypeImageConfig, oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}}))
	must(0, to.Tag(ctx, manifest, strings.Replace(digest, ":", "-", 1)+".sig"))
}

// SignAsCosign3 follows specs/BUNDLE_SPEC.md of sigstore/cosign.
func (a Authority) SignAsCosign3(ctx context.Context, to *remote.Repository, ref, subject string) {
	target := must(to.Resolve(ctx, ref))
	digest := target.Digest.String()
	const mediaType = "application/vnd.dev.sigstore.bundle.v0.3+json"
	statement := fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":"https://sigstore.dev/cosign/sign/v1","predicate":{}}`, digest[len("sha256:"):])
	entity := must(a.AttestAtTime(subject, Issuer, statement, time.Now().Add(time.Minute), true))
	content, entry := must(entity.SignatureContent()), must(entity.TlogEntries())[0]
	logged := entry.TransparencyLogEntry()
	logged.KindVersion = &protorekor.KindVersion{Kind: "dsse", Version: "0.0.1"}
	signed := must(bundle.NewBundle(&protobundle.Bundle{
		MediaType: mediaType,
		VerificationMaterial: &protobundle.VerificationMaterial{
			Content:                   &protobundle.VerificationMaterial_Certificate{Certificate: &protocommon.X509Certificate{RawBytes: must(entity.VerificationContent()).Certificate().Raw}},
			TlogEntries:               []*protorekor.TransparencyLogEntry{logged},
			TimestampVerificationData: &protobundle.TimestampVerificationData{Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: must(entity.Timestamps())[0]}}},
		},
		Content: &protobundle.Bundle_DsseEnvelope{DsseEnvelope: &protodsse.Envelope{
			Payload: statement, PayloadType: content.EnvelopeContent().RawEnvelope().PayloadType, Signatures: []*protodsse.Signature{{Sig: content.Signature()}},
		}},
	}))
	layer := must(oras.PushBytes(ctx, to, mediaType, must(signed.MarshalJSON())))
	options := oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}, Subject: &target}
	must(oras.PackManifest(ctx, to, oras.PackManifestVersion1_1, mediaType, options))
}

// NewAuthority makes one with new keys.
func NewAuthority() Authority { return Authority{must(ca.NewVirtualSigstore())} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
