package sops

import (
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

func FuzzDecrypt(f *testing.F) {
	const sealed = "ENC[AES256_GCM,data:YQ==,iv:AAAAAAAAAAAAAAAA,tag:AAAAAAAAAAAAAAAA,type:str]"
	for _, seed := range []string{
		"a: " + sealed + "\nsops:\n  mac: " + sealed + "\n  version: 3.9.0\n  lastmodified: '2026-01-01T00:00:00Z'\n  age: [{recipient: x, enc: y}]\n---\nb: 1\n",
		"sops_mac=" + sealed, `{"data": "", "sops": {"mac": "` + sealed + `"}}`, "[sops]\nmac = " + sealed,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if !IsEncrypted(content) {
			return
		}
		_, _, _ = Placeholders("a.yaml", content)
		if plain, err := new(Keys).Decrypt(t.Context(), "a.yaml", content, func(string) {}); err == nil && !HasCiphertext(prose.Decode(plain)) {
			t.Errorf("without a key %q becomes %q", content, plain)
		}
	})
}

func FuzzWithoutScheme(f *testing.F) {
	for written, want := range map[string]string{
		"secrets://a.yaml": "a.yaml", "secrets://?a.yaml": "a.yaml", "secrets://sops!a.yaml": "a.yaml", "secrets+age-import:///keys/key.txt?../a.yaml": "../a.yaml",
		"secrets://vals!a.yaml": "secrets://vals!a.yaml", "a.yaml": "a.yaml",
	} {
		if file, isOptional := WithoutScheme(written); file != want || isOptional != strings.Contains(written, "//?") {
			f.Errorf("%s gives %s and %t", written, file, isOptional)
		}
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if file, _ := WithoutScheme(written); !strings.HasSuffix(written, file) {
			t.Errorf("%q gives %q", written, file)
		}
	})
}
