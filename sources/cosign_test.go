package sources

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	orasremote "oras.land/oras-go/v2/registry/remote"

	"github.com/holdfast-gitops/holdfast/internal/testing/sigstore"
)

// offline has the flags with which each cosign signs in its own format, and speaks to nothing but the registry.
var offline = map[string][]string{
	"cosign2": {"--yes", "--allow-http-registry", "--tlog-upload=false"},
	"cosign":  {"--yes", "--allow-http-registry", "--signing-config=no-services.json", "--trusted-root=no-root.json"},
}

func TestOnlyWhatCosignHasSignedIsRead(t *testing.T) {
	t.Parallel()
	b := newWorkbench(t)
	b.write("no-services.json", `{"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json", "rekorTlogConfig": {}, "tsaConfig": {}}`)
	b.write("no-root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	b.write("scan.json", `{"passed": false}`)
	for _, name := range []string{"trusted", "other"} {
		b.run("COSIGN_PASSWORD=", "cosign", "generate-key-pair", "--output-key-prefix="+name)
	}
	for i, cosign := range []string{"cosign2", "cosign"} {
		run := func(key, subject string, command ...string) {
			b.run(slices.Concat([]string{"COSIGN_PASSWORD=", cosign}, command, offline[cosign], []string{"--key=" + key + ".key", strings.TrimPrefix(subject, "oci://")})...)
		}
		a, keys := b.artifacts(cosign), secret{"a.pub": b.read("trusted.pub")}
		source := newSource(t, Options{URL: a.url, Signers: keys.signers})
		first := a.push("latest", fluxLayer, compressed(archive("file", "1")))
		fails(t, source, "cannot use", first[:19], "no signature")
		run("other", a.url+"@"+first, "sign")
		run("trusted", a.url+"@"+first, "attest", "--predicate=scan.json", "--type=https://example.com/scan")
		fails(t, source, "no trusted key")
		if _, err := os.Stat(filepath.Join(source.options.CacheDir, "blobs")); err == nil {
			t.Errorf("%s: a layer was read before its signature", cosign)
		}
		run("trusted", a.url+"@"+first, "sign")
		expect(t, source, first, "file", "1")

		// The tag moves, and the signatures are copied along.
		kept, second := must(source.Poll(t.Context())).Tree, a.push("latest", fluxLayer, compressed(archive("file", "2")))
		suffix := map[string]string{"cosign2": ".sig"}[cosign]
		must(0, a.repository.Tag(t.Context(), a.resolve(strings.Replace(first, ":", "-", 1)+suffix), strings.Replace(second, ":", "-", 1)+suffix))
		fails(t, source, "cannot use", second[:19])
		if content, err := kept.Read("file"); string(content) != "1" {
			t.Errorf("%s: the last good snapshot has %q, %v", cosign, content, err)
		}
		must(0, a.repository.Tag(t.Context(), a.resolve(first), "latest"))
		expect(t, source, first, "file", "1")
		keys["a.pub"] = string(must(cryptoutils.MarshalPublicKeyToPEM(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public())))
		fails(t, source, "no trusted key")

		version := fmt.Sprint("1.0.", i)
		b.publish(version)
		chart := newSource(t, Options{Kind: Chart, URL: b.chart(), Ref: "1.x", Signers: secret{"a.pub": b.read("other.pub") + b.read("trusted.pub")}.signers})
		fails(t, chart, "no signature")
		run("trusted", b.chart()+":"+version, "sign")
		must(chart.Poll(t.Context()))
	}
}

func TestKeylessSignatures(t *testing.T) {
	t.Parallel()
	b := newWorkbench(t)
	trusted, other := sigstore.NewAuthority(), sigstore.NewAuthority()
	for name, sign := range map[string]func(context.Context, *orasremote.Repository, string, string){"two": trusted.SignAsCosign2, "three": trusted.SignAsCosign3} {
		a := b.artifacts(name)
		digest := a.push("latest", fluxLayer, compressed(archive("file", "1")))
		sign(t.Context(), a.repository, digest, "ci@example.com")
		under := func(by sigstore.Authority, identity Identity) *Source {
			return newSource(t, Options{URL: a.url, Signers: func(context.Context) (Signers, error) {
				return ParseKeylessSigners(secret{"trusted_root.json": by.Root()}.data(), []Identity{identity})
			}})
		}
		for _, subject := range []string{"ci@example.com", `.*@example\.com`} {
			expect(t, under(trusted, Identity{sigstore.Issuer, subject}), digest, "file", "1")
		}
		for _, identity := range []Identity{{sigstore.Issuer, "c.@example.com"}, {sigstore.Issuer, "(ci@example)"}, {"https://other.example.com", "ci@example.com"}} {
			fails(t, under(trusted, identity), "not trusted", "identity")
		}
		fails(t, under(other, Identity{".*", ".*"}), "not trusted")
	}
}
