package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/holdfast-gitops/holdfast/internal/kube/manifest"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// MinMemoFiles is the size below which a unit parses quickly enough.
const MinMemoFiles = 20

// Memo lets one unit's renders parse or build each file once for each content. The
// zero value is empty. It serves one render at a time.
type Memo struct {
	// vars is a digest of the variables with which the files were parsed.
	vars   [sha256.Size]byte
	files  map[string]ParsedFile
	builds map[string]Build
	// objects is how many the render had.
	objects int
	// distinct are their IDs, if no two were the same.
	distinct []object.ID
}

// ParsedFile is what one plain file holds.
type ParsedFile struct {
	hash      string
	Manifests []object.Manifest
	Remarks   []Remark
	// Foreign is set if it belongs to another tool.
	Foreign bool
}

// ParseFile takes a file's name, and what that resolves to.
func (j *Job) ParseFile(ctx context.Context, name, resolved string, edit parse.Editor) (ParsedFile, error) {
	hash := j.Files.Repository.Hash(resolved)
	if known, ok := j.earlier.files[name]; ok && known.hash == hash && hash != "" {
		j.parsed.files[name] = known
		return known, nil
	}
	unusual := j.unusual
	content, err := j.Read(ctx, name)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return ParsedFile{}, err
	}
	file := ParsedFile{hash: hash}
	file.Manifests, file.Foreign, err = parse.Manifests(name, content, edit)
	file.Remarks = FindRemarks(file.Manifests)
	if err == nil && j.unusual == unusual {
		j.parsed.files[name] = file
	}
	return file, err
}

// Build is what kustomize has made of a list of files.
type Build struct {
	Files   []ListedFile
	Objects []manifest.Built
}

// ListedFile is a resource of a kustomization, with the digest of what kustomize has read there.
type ListedFile struct {
	Resource string
	Digest   [sha256.Size]byte
}

// EarlierBuild returns what the unit's last render has kept for a folder, if anything.
func (j *Job) EarlierBuild(dir string) Build { return j.earlier.builds[dir] }

// KeepBuild keeps one for the next render.
func (j *Job) KeepBuild(dir string, b Build) { j.parsed.builds[dir] = b }

// OpenMemo comes once the variables are known.
func (j *Job) OpenMemo() {
	j.parsed = Memo{vars: sha256.Sum256(fmt.Appendf(nil, "%#v %t %t", j.vars, j.Unit.Envsubst, j.Unit.Derived.Scan))}
	if j.Memo != nil && j.Memo.vars == j.parsed.vars {
		j.earlier = *j.Memo
	}
	j.parsed.files, j.parsed.builds = make(map[string]ParsedFile, len(j.earlier.files)), map[string]Build{}
	j.Manifests = slices.Grow(j.Manifests, j.earlier.objects)
}

// CloseMemo keeps what this render has parsed, for the next.
func (j *Job) CloseMemo() {
	if j.Memo != nil && (len(j.parsed.files) >= MinMemoFiles || len(j.parsed.builds) > 0) {
		j.parsed.objects = len(j.Manifests)
		*j.Memo = j.parsed
	}
}
