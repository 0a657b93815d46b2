package sources

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestArtifactsByTagDigestAndRange(t *testing.T) {
	a := newArtifacts(t)
	with := func(url, ref string) *Source {
		return newSource(t, Options{URL: url, Ref: ref, Credentials: a.secret.credentials})
	}
	one := a.push("v1.0.0", fluxLayer, compressed(archive("file", "1")))
	two := a.push("v1.1.0", "application/vnd.oci.image.layer.v1.tar", archive("./file", "under", "./more", "x"), archive("file", "2"))
	latest := a.push("latest", fluxLayer, compressed(archive("file", "3")))
	expect(t, with(a.url, "v1.0.0"), one, "file", "1")
	expect(t, with(a.url+":v1.0.0", ""), one, "file", "1")
	expect(t, with(a.url+"@"+one, ""), one, "file", "1")
	expect(t, with(a.url, one), one, "file", "1")
	expect(t, with(a.url, "semver:1.x"), two, "file", "2")
	fails(t, with(a.url, "v7"), "no such repository, tag or digest")
	fails(t, newSource(t, Options{URL: a.url}), "(401)")
	fails(t, newSource(t, Options{URL: a.url, Credentials: secret{"username": "user", "password": "wrong"}.credentials}), "(401)")
	trusting := with(a.url, "")
	trusting.options.Signers = secret{"a.sshpub": strings.SplitN(newSSHServer(t).secret(1)["known_hosts"], " ", 2)[1]}.signers
	fails(t, trusting, "no key *.pub")

	source := with(a.url, "")
	expect(t, source, latest, "file", "3")
	tree := must(source.Poll(t.Context())).Tree
	must(0, os.RemoveAll(source.options.CacheDir))
	if _, err := tree.Read("file"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a lost cache gives %v", err)
	}
	expect(t, source, latest, "file", "3")
	expect(t, source, a.push("latest", fluxLayer, compressed(archive("file", "4"))), "file", "4")
}

func TestUnpackingStaysInsideItsRootAndLimit(t *testing.T) {
	a := newArtifacts(t)
	source := newSource(t, Options{URL: a.url, Credentials: a.secret.credentials, MaxDownload: 1 << 20})
	whole := compressed(archive("file", noise(10<<10)))
	for want, layer := range map[string][]byte{
		`"../file" leaves`: archive("../file", "x"), `"/file" leaves`: archive("/file", "x"),
		"below a link":   archive("link", "-> "+t.TempDir(), "link/file", "x"),
		"limit of 1 MiB": compressed(archive("file", strings.Repeat("0", 2<<20))),
		"cut short":      whole[:len(whole)/2],
	} {
		a.push("latest", fluxLayer, layer)
		fails(t, source, want)
	}
}
