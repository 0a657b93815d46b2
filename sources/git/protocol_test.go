package git

import (
	"bytes"
	"strings"
	"testing"

	"github.com/holdfast-gitops/holdfast/sources/verify"
)

func FuzzProtocol(f *testing.F) {
	f.Add([]byte("001e# service=git-upload-pack\n00000033" + strings.Repeat("a", 40) + " HEAD\x00\n0000"))
	f.Add([]byte("0010\x00no ref here"))
	f.Add([]byte("0008NAK\n0011\x01PACK\x00\x00\x00\x02\x00\x00\x00\x010000"))
	f.Add([]byte("tree a\ngpgsig -----BEGIN SSH SIGNATURE-----\n a\n\nmessage\n-----BEGIN PGP SIGNATURE-----\n"))
	f.Add([]byte("000eversion 2\n0019fetch=shallow filter\n0000"))
	f.Add([]byte("0050" + strings.Repeat("a", 40) + " HEAD symref-target:refs/heads/main\n0000"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, err := readAdvertisement(bytes.NewReader(stream), ""); err == nil && !bytes.Contains(stream, []byte("000")) {
			t.Errorf("a list without its end is accepted")
		}
		listed := advertisement{refs: refs{}}
		if listed.readListing(bytes.NewReader(stream), "") == nil && !bytes.Contains(stream, []byte("000")) {
			t.Errorf("a listing without its end is accepted")
		}
		if pack, err := packIn(bytes.NewReader(stream)); err == nil {
			_ = unpack(pack, commitLog{}, 1<<20)
		}
		for _, split := range []func([]byte) ([]byte, []byte){splitCommit, splitTag} {
			if (verify.Signers{}).CheckDetached(split(stream)) == nil {
				t.Errorf("it is trusted without a key")
			}
		}
	})
}
