package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-gitops/holdfast/internal/address"
	"github.com/holdfast-gitops/holdfast/render/parse"
)

// Target is a URL in a kustomization.
type Target struct {
	// File is set if it may be that of a file, and Repository if it may be a Folder in git.
	File, Repository Remote
	Folder           string
}

var (
	remoteStart = regexp.MustCompile(`(?i)^(git::)?((https?|ssh|file|oci)://|[a-z][\w.-]*@[\w.-]+:|git@|github\.com[/:])`)
	// The repository's part of a path ends after _git/NAME, at "//", or after ".git".
	repositoryEnds = []*regexp.Regexp{regexp.MustCompile(`^(.*?_git/[^/]+)(.*)$`), regexp.MustCompile(`^(.+?)//(.*)$`), regexp.MustCompile(`^(.*?\.git)(/.*)?$`)}
	ownerAndName   = regexp.MustCompile(`^(/?[^/]+/[^/]+)(.*)$`)
)

// IsURL reports whether kustomize would fetch a reference.
func IsURL(reference string) bool {
	return remoteStart.MatchString(reference) && !strings.Contains(reference, "\n")
}

// ParseTarget reads the forms of URL that kustomize does.
func ParseTarget(reference string) (Target, error) {
	text := strings.TrimPrefix(reference, "git::")
	if lower := strings.ToLower(text); strings.HasPrefix(lower, "github.com") {
		text = "https://github.com/" + text[min(len("github.com/"), len(text)):]
	} else if host, rest, _ := strings.Cut(text, "/"); strings.HasPrefix(host, "git@") && !strings.Contains(host, ":") {
		text = host + ":" + rest
	}
	location, rawQuery, _ := strings.Cut(text, "?")
	a, err := address.Parse(location)
	if err != nil || a.IsLocal() || a.Scheme == address.OCI {
		return Target{}, cmp.Or(err, errors.New("a kustomization can fetch only over https, http and ssh"))
	}
	query, _ := url.ParseQuery(rawQuery) // kustomize, too, passes over a malformed one.
	ref := cmp.Or(query.Get("ref"), query.Get("version"))
	start := 0
	if _, rest, hasScheme := strings.Cut(location, "://"); hasScheme {
		start = len(location) - len(rest) + strings.Index(rest+"/", "/")
	} else {
		start = len(location) - len(a.Path)
	}
	marked := slices.IndexFunc(repositoryEnds, func(end *regexp.Regexp) bool { return end.MatchString(location[start:]) })
	var t Target
	if a.Scheme != address.SSH {
		t.File = Remote{Kind: RemoteFile, URL: text}
	}
	parts := ownerAndName.FindStringSubmatch(location[start:])
	if marked >= 0 {
		parts = repositoryEnds[marked].FindStringSubmatch(location[start:])
	}
	if parts != nil && (t.File.URL == "" || !parse.HasManifestExtension(a.Path)) {
		t.Repository, t.Folder = Remote{Kind: RemoteGit, URL: location[:start] + parts[1], Ref: ref}, path.Clean(strings.TrimLeft(parts[2], "/"))
		if marked >= 0 {
			t.File = Remote{}
		}
	}
	if t == (Target{}) {
		return t, errors.New("the URL names no repository")
	}
	return t, nil
}

// CheckAllowed returns an error that says what to add, unless the unit may fetch from a URL.
func (j *Job) CheckAllowed(location string) error {
	a, err := address.Parse(location)
	if err != nil {
		return err
	}
	if j.Unit.Derived.AnyRemote && !a.IsLocal() {
		return nil
	}
	for _, text := range j.Unit.AllowRemote {
		if prefix, err := address.Parse(text); err == nil && a.Within(prefix) {
			return nil
		}
	}
	return fmt.Errorf("%s is not fetched; to allow it, add it or a prefix of it to the unit's allowRemote in holdfast.yaml", address.Redact(location))
}

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	digestEnd  = regexp.MustCompile(`(^|@)sha256:[0-9a-f]{64}$`)
)

// CheckPinned returns an error if a remote would bring unsigned content into a signed source.
func (j *Job) CheckPinned(remote Remote) error {
	const why = "is not fetched, since the unit's source is verified and no signature covers it"
	isInRegistry := strings.HasPrefix(remote.URL, "oci://")
	switch shown := strings.TrimSuffix(address.Redact(remote.URL)+"/"+remote.Chart, "/"); {
	case !j.NeedsPins:
		return nil
	case remote.Kind == RemoteGit && commitHash.MatchString(remote.Ref):
		return nil
	case remote.Kind == RemoteGit:
		return fmt.Errorf("%s %s; give a commit's full hash as its ref", shown, why)
	case isInRegistry && (digestEnd.MatchString(remote.URL) || digestEnd.MatchString(remote.Ref)):
		return nil
	case remote.Kind == RemoteChart:
		return fmt.Errorf("%s %s; pin it by a digest, or as a dependency in Chart.lock, or commit a copy", shown, why)
	default:
		return fmt.Errorf("%s %s; commit a copy, or name it in its repository with a commit's full hash", shown, why)
	}
}

// MountFile fetches a URL, and returns its name in the job's space.
func (j *Job) MountFile(ctx context.Context, remote Remote) (string, error) {
	if err := cmp.Or(j.CheckAllowed(remote.URL), j.CheckPinned(remote)); err != nil {
		return "", err
	}
	fetched, err := j.Fetch(ctx, remote)
	if err != nil {
		return "", err
	}
	name, err := OnlyFile(fetched.Tree)
	shown := address.Redact(remote.URL)
	return path.Join(j.Files.Mount(fmt.Sprint(remote), fetched.Tree, shown[:strings.LastIndex(shown, "/")+1]), name), err
}

// OnlyFile returns the name of the one file in a tree.
func OnlyFile(tree Tree) (string, error) {
	names, err := tree.List(".")
	if err != nil || len(names) != 1 {
		return "", cmp.Or(err, errors.New("it is not a single file"))
	}
	return names[0], nil
}

// MountTarget fetches a resource's URL. One that may be either is taken for a
// file if it gives manifests, and else for a repository, as kustomize does.
func (j *Job) MountTarget(ctx context.Context, t Target) (string, error) {
	if t.Repository.URL == "" {
		return j.MountFile(ctx, t.File)
	}
	if before := j.outside; t.File.URL != "" {
		if name, err := j.MountFile(ctx, t.File); err == nil {
			content, _ := j.Files.Read(name) // What gives no manifest is tried as a repository.
			if manifests, _, _ := parse.Manifests(name, content, parse.AsWritten); len(manifests) > 0 {
				return name, nil
			}
		}
		j.outside = before
	}
	if err := cmp.Or(j.CheckAllowed(t.Repository.URL), j.CheckPinned(t.Repository)); err != nil {
		return "", err
	}
	fetched, err := j.Fetch(ctx, t.Repository)
	if err != nil {
		return "", err
	}
	return j.Files.Join(j.Files.Mount(fmt.Sprint(t.Repository), fetched.Tree, address.Redact(t.Repository.URL)+"//"), t.Folder)
}
