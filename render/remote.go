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
)

// target is a URL in a kustomization.
type target struct {
	// file is set if it may be that of a file, and repository if it may be a folder in git.
	file, repository Remote
	folder           string
}

var (
	remoteStart = regexp.MustCompile(`(?i)^(git::)?((https?|ssh|file|oci)://|[a-z][\w.-]*@[\w.-]+:|git@|github\.com[/:])`)
	// The repository's part of a path ends after _git/NAME, at "//", or after ".git".
	repositoryEnds = []*regexp.Regexp{regexp.MustCompile(`^(.*?_git/[^/]+)(.*)$`), regexp.MustCompile(`^(.+?)//(.*)$`), regexp.MustCompile(`^(.*?\.git)(/.*)?$`)}
	ownerAndName   = regexp.MustCompile(`^(/?[^/]+/[^/]+)(.*)$`)
)

func isURL(reference string) bool {
	return remoteStart.MatchString(reference) && !strings.Contains(reference, "\n")
}

// parseTarget reads the forms of URL that kustomize does.
func parseTarget(reference string) (target, error) {
	text := strings.TrimPrefix(reference, "git::")
	if lower := strings.ToLower(text); strings.HasPrefix(lower, "github.com") {
		text = "https://github.com/" + text[min(len("github.com/"), len(text)):]
	} else if host, rest, _ := strings.Cut(text, "/"); strings.HasPrefix(host, "git@") && !strings.Contains(host, ":") {
		text = host + ":" + rest
	}
	location, rawQuery, _ := strings.Cut(text, "?")
	a, err := address.Parse(location)
	if err != nil || a.IsLocal() || a.Scheme == address.OCI {
		return target{}, cmp.Or(err, errors.New("a kustomization can fetch only over https, http and ssh"))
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
	var t target
	if a.Scheme != address.SSH {
		t.file = Remote{Kind: remoteFile, URL: text}
	}
	parts := ownerAndName.FindStringSubmatch(location[start:])
	if marked >= 0 {
		parts = repositoryEnds[marked].FindStringSubmatch(location[start:])
	}
	if parts != nil && (t.file.URL == "" || !hasManifestExtension(a.Path)) {
		t.repository, t.folder = Remote{Kind: remoteGit, URL: location[:start] + parts[1], Ref: ref}, path.Clean(strings.TrimLeft(parts[2], "/"))
		if marked >= 0 {
			t.file = Remote{}
		}
	}
	if t == (target{}) {
		return t, errors.New("the URL names no repository")
	}
	return t, nil
}

// checkAllowed returns an error that says what to add, unless the unit may fetch from a URL.
func (j *job) checkAllowed(location string) error {
	a, err := address.Parse(location)
	if err != nil {
		return err
	}
	if j.unit.Foreign.AnyRemote && !a.IsLocal() {
		return nil
	}
	for _, text := range j.unit.AllowRemote {
		if prefix, err := address.Parse(text); err == nil && a.Within(prefix) {
			return nil
		}
	}
	return fmt.Errorf("%s is not fetched; to allow it, add it or a prefix of it to the unit's allowRemote in holdfast.yaml", address.Redact(location))
}

// mountFile fetches a URL, and returns its name in the job's space.
func (j *job) mountFile(ctx context.Context, remote Remote) (string, error) {
	if err := j.checkAllowed(remote.URL); err != nil {
		return "", err
	}
	fetched, err := j.fetch(ctx, remote)
	if err != nil {
		return "", err
	}
	name, err := onlyFile(fetched.Tree)
	shown := address.Redact(remote.URL)
	return path.Join(j.files.mount(remote, fetched.Tree, shown[:strings.LastIndex(shown, "/")+1]), name), err
}

func onlyFile(tree Tree) (string, error) {
	names, err := tree.List(".")
	if err != nil || len(names) != 1 {
		return "", cmp.Or(err, errors.New("it is not a single file"))
	}
	return names[0], nil
}

// mountTarget fetches a resource's URL. One that may be either is taken for a
// file if it gives manifests, and else for a repository, as kustomize does.
func (j *job) mountTarget(ctx context.Context, t target) (string, error) {
	if t.repository.URL == "" {
		return j.mountFile(ctx, t.file)
	}
	if before := j.outside; t.file.URL != "" {
		if name, err := j.mountFile(ctx, t.file); err == nil {
			content, _ := j.files.Read(name)
			if manifests, _, _ := parseManifests(name, content, asWritten); len(manifests) > 0 {
				return name, nil
			}
		}
		j.outside = before
	}
	if err := j.checkAllowed(t.repository.URL); err != nil {
		return "", err
	}
	fetched, err := j.fetch(ctx, t.repository)
	if err != nil {
		return "", err
	}
	return j.files.join(j.files.mount(t.repository, fetched.Tree, address.Redact(t.repository.URL)+"//"), t.folder)
}
