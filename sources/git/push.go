package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/memory"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/holdfast-gitops/holdfast/internal/prose"
)

// Replacement is a commit of one file, with no parent.
type Replacement struct {
	Branch, File string
	Content      []byte
	Time         time.Time
	// Signer, if set, signs the commit as git does with an SSH key.
	Signer ssh.Signer
}

// Replace makes a branch that commit, whatever it was. It returns the commit also if the push fails,
// since a push whose answer is lost may have landed.
func (s *Source) Replace(ctx context.Context, with Replacement) (commit string, err error) {
	staged := memory.NewStorage()
	tip, err := with.write(staged)
	if err != nil {
		return "", err
	}
	ref := plumbing.NewHashReference(plumbing.NewBranchReferenceName(with.Branch), tip)
	err = s.Converse(ctx, func(ctx context.Context) error {
		if s.Address.IsLocal() {
			return replaceLocal(s.Address.Path, ref, staged)
		}
		return s.replaceRemote(ctx, ref, staged)
	})
	if err != nil {
		return tip.String(), fmt.Errorf("cannot push to %s: %w", s, err)
	}
	return tip.String(), nil
}

func (r Replacement) write(into storer.EncodedObjectStorer) (plumbing.Hash, error) {
	blob := &plumbing.MemoryObject{}
	blob.SetType(plumbing.BlobObject)
	_, _ = blob.Write(r.Content) // Memory takes it.
	tree := &plumbing.MemoryObject{}
	if err := (&object.Tree{Entries: []object.TreeEntry{{Name: r.File, Mode: filemode.Regular, Hash: blob.Hash()}}}).Encode(tree); err != nil {
		return plumbing.ZeroHash, err
	}
	commit, err := r.commitOf(tree.Hash())
	if err != nil {
		return plumbing.ZeroHash, err
	}
	for _, encoded := range []plumbing.EncodedObject{blob, tree, commit} {
		if _, err := into.SetEncodedObject(encoded); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	return commit.Hash(), nil
}

func (r Replacement) commitOf(tree plumbing.Hash) (*plumbing.MemoryObject, error) {
	author := object.Signature{Name: "Holdfast", Email: "holdfast@localhost", When: r.Time.UTC()}
	commit := object.Commit{Author: author, Committer: author, Message: "Update " + r.File + "\n", TreeHash: tree}
	unsigned := &plumbing.MemoryObject{}
	if err := commit.Encode(unsigned); err != nil || r.Signer == nil {
		return unsigned, err
	}
	payload, _ := unsigned.Reader() // Memory gives it.
	signature, err := sshsig.Sign(payload, r.Signer, sshsig.HashSHA512, "git")
	if err != nil {
		return nil, fmt.Errorf("cannot sign: %w", err)
	}
	commit.PGPSignature = string(sshsig.Armor(signature))
	signed := &plumbing.MemoryObject{}
	return signed, commit.Encode(signed)
}

func replaceLocal(path string, ref *plumbing.Reference, staged *memory.Storage) error {
	repo, err := OpenLocal(path)
	if err != nil {
		return err
	}
	for _, encoded := range staged.Objects {
		_, written := repo.Storer.SetEncodedObject(encoded)
		err = cmp.Or(err, written)
	}
	if err == nil {
		err = setAtOnce(repo, ref)
	}
	if err != nil {
		// Not wrapped: the fault is the repository's, and must not read as the cache's.
		return errors.New(err.Error())
	}
	return nil
}

// setAtOnce renames a ref into place. go-git would empty the file first, and others read it meanwhile.
func setAtOnce(repo *git.Repository, ref *plumbing.Reference) error {
	onDisk, ok := repo.Storer.(*filesystem.Storage)
	if !ok {
		return errors.New("the repository is not on disk")
	}
	folder, temporary := onDisk.Filesystem(), "holdfast-"+rand.Text()
	if err := util.WriteFile(folder, temporary, []byte(ref.Hash().String()+"\n"), 0o666); err != nil {
		return err
	}
	err := folder.Rename(temporary, ref.Name().String())
	if err != nil {
		_ = folder.Remove(temporary) // The first error says more.
	}
	return err
}

func (s *Source) replaceRemote(ctx context.Context, ref *plumbing.Reference, staged *memory.Storage) error {
	r, err := s.dial(ctx, receivePack)
	if err != nil {
		return err
	}
	defer r.close()
	if !slices.Contains(r.capabilities, capability.ReportStatus.String()) {
		return errors.New("the server would not say whether it took the push")
	}
	request, err := encodePush(&packp.Command{Name: ref.Name(), Old: r.refs[ref.Name().String()], New: ref.Hash()}, staged)
	if err != nil {
		return err
	}
	answer, err := r.exchange(ctx, request)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	status := packp.NewReportStatus()
	if err := status.Decode(answer); err != nil {
		return fmt.Errorf("its answer cannot be read: %s", prose.Line(err.Error(), 200))
	}
	if err := status.Error(); err != nil {
		return fmt.Errorf("the server says: %s", prose.Line(strings.TrimPrefix(err.Error(), "command error on "), 200))
	}
	return nil
}

func encodePush(command *packp.Command, staged *memory.Storage) ([]byte, error) {
	var pack, request bytes.Buffer
	if _, err := packfile.NewEncoder(&pack, staged, false).Encode(slices.Collect(maps.Keys(staged.Objects)), 0); err != nil {
		return nil, err
	}
	update := packp.NewReferenceUpdateRequest()
	update.Commands, update.Packfile = []*packp.Command{command}, io.NopCloser(&pack)
	err := cmp.Or(update.Capabilities.Set(capability.ReportStatus), update.Encode(&request))
	return request.Bytes(), err
}
