package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/object"
)

// minMemoFiles is the size below which a unit parses quickly enough.
const minMemoFiles = 20

// Memo lets one unit's renders parse each plain file once for each content. The
// zero value is empty. It serves one render at a time.
type Memo struct {
	// vars is a digest of the variables with which the files were parsed.
	vars  [sha256.Size]byte
	files map[string]parsedFile
	// objects is how many the render had.
	objects int
	// distinct are their IDs, if no two were the same.
	distinct []object.ID
}

type parsedFile struct {
	hash      string
	manifests []object.Manifest
	remarks   []remark
	foreign   bool
}

// parseFile takes a file's name, and what that resolves to.
func (j *job) parseFile(ctx context.Context, name, resolved string) (parsedFile, error) {
	hash := j.files.repository.Hash(resolved)
	if known, ok := j.earlier.files[name]; ok && known.hash == hash && hash != "" {
		j.parsed.files[name] = known
		return known, nil
	}
	unusual := j.unusual
	content, err := j.read(ctx, name)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return parsedFile{}, err
	}
	file := parsedFile{hash: hash}
	edit := j.editor(ctx)
	if j.unit.Foreign.Scan {
		edit = unlessKustomizeDiffers(edit)
	}
	file.manifests, file.foreign, err = parseManifests(name, content, edit)
	file.remarks = findRemarks(file.manifests)
	if err == nil && j.unusual == unusual {
		j.parsed.files[name] = file
	}
	return file, err
}

// openMemo comes once the variables are known.
func (j *job) openMemo() {
	j.parsed = Memo{vars: sha256.Sum256(fmt.Appendf(nil, "%#v %t %t", j.vars, j.unit.FluxVars, j.unit.Foreign.Scan))}
	if j.Memo != nil && j.Memo.vars == j.parsed.vars {
		j.earlier = *j.Memo
	}
	j.parsed.files = make(map[string]parsedFile, len(j.earlier.files))
	j.manifests = slices.Grow(j.manifests, j.earlier.objects)
}

func (j *job) closeMemo() {
	if j.Memo != nil && len(j.parsed.files) >= minMemoFiles {
		j.parsed.objects = len(j.manifests)
		*j.Memo = j.parsed
	}
}
