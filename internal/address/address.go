// Package address parses and compares the URLs of repositories, registries and
// files. It is the one place that knows which part of a URL may be printed.
package address

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The schemes that are fetched. A local path has none.
const (
	HTTPS = "https"
	HTTP  = "http"
	SSH   = "ssh"
	OCI   = "oci"
)

var (
	defaultPorts = map[string]string{HTTPS: "443", HTTP: "80", SSH: "22", OCI: "443"}
	scpLike      = regexp.MustCompile(`^([^/@:]+)@(\[[^\]/]+\]|[^/:@]+):(.*)$`)
)

// Address is a URL, or a local path. Git's "user@host:path" has the scheme ssh.
type Address struct {
	Scheme string
	// Host includes any port.
	Host string
	Path string
	// User and Query may hold secrets.
	User  *url.Userinfo
	Query string

	rawPath string
}

// Parse returns an error that does not quote the text.
func Parse(text string) (Address, error) {
	scheme, rest, hasScheme := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	switch scp := scpLike.FindStringSubmatch(text); {
	case !hasScheme && scp != nil:
		return Address{Scheme: SSH, Host: scp[2], Path: scp[3], User: url.User(scp[1])}, nil
	case !hasScheme:
		return Address{Path: text}, nil
	case scheme == "file":
		return Address{Path: rest}, nil
	case defaultPorts[scheme] == "":
		return Address{}, errors.New("unsupported kind of URL: use https://, http://, ssh://, user@host:path, oci:// or a local path")
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return Address{}, errors.New("it is not a valid URL (percent-encode any special characters in a password)")
	}
	return Address{Scheme: scheme, Host: u.Host, Path: u.Path, User: u.User, Query: u.RawQuery, rawPath: u.RawPath}, nil
}

// Redact returns a URL without its credentials and query, even if it is malformed.
func Redact(text string) string {
	scheme, rest, ok := strings.Cut(text, "://")
	if !ok {
		// "token@host/path" and "user:token@host/path" lack their scheme.
		if user, after, found := strings.Cut(text, "@"); found && !scpLike.MatchString(text) && (strings.Contains(user, ":") || !strings.Contains(user, "/")) {
			return after[strings.LastIndex(after, "@")+1:]
		}
		return text
	}
	// An unescaped password can hold anything, so drop all that might be one.
	digest := digestSuffix.FindString(rest)
	if rest = strings.TrimSuffix(rest, digest); strings.Contains(rest[:strings.LastIndex(rest, "@")+1], "?") {
		return scheme + "://(hidden)"
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return scheme + "://" + rest + digest
}

var digestSuffix = regexp.MustCompile(`@sha256:[0-9a-f]{64}$`)

// IsLocal reports whether a is a path on this machine.
func (a Address) IsLocal() bool { return a.Scheme == "" }

// IsLoopback reports whether a names this machine.
func (a Address) IsLoopback() bool {
	host := a.URL().Hostname()
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// URL returns a without its user.
func (a Address) URL() *url.URL {
	return &url.URL{Scheme: a.Scheme, Host: a.Host, Path: a.Path, RawPath: a.rawPath, RawQuery: a.Query}
}

// HostPort returns the host in lower case, with its port even if that is the default.
func (a Address) HostPort() string {
	u := a.URL()
	port := u.Port()
	if port == "" {
		port = defaultPorts[a.Scheme]
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// SameOrigin reports whether credentials for one address may go to the other.
func (a Address) SameOrigin(other Address) bool {
	return !a.IsLocal() && a.Scheme == other.Scheme && a.HostPort() == other.HostPort()
}

// Within reports whether a is at or below prefix. Only whole path elements
// match, so that ".../team" does not let in ".../team-of-others".
func (a Address) Within(prefix Address) bool {
	have, want := a.elements(), prefix.elements()
	// Servers differ in what they take for a way up.
	climbs := slices.ContainsFunc(have, func(e string) bool { return strings.HasPrefix(e, "..") || strings.ContainsAny(e, `\%`) })
	return a.SameOrigin(prefix) && !climbs && len(have) >= len(want) && slices.Equal(have[:len(want)], want)
}

// Is reports whether two addresses are the same but for their users, a closing slash and ".git".
func (a Address) Is(other Address) bool { return a.Within(other) && other.Within(a) }

// IsSameRepository reports whether two addresses are ways to one repository, as over SSH and HTTPS.
func (a Address) IsSameRepository(other Address) bool {
	isSameHost := strings.EqualFold(a.URL().Hostname(), other.URL().Hostname())
	if a.Scheme == other.Scheme {
		isSameHost = a.HostPort() == other.HostPort()
	}
	isSameKind := (a.Scheme == OCI) == (other.Scheme == OCI)
	return isSameHost && isSameKind && slices.EqualFunc(a.elements(), other.elements(), strings.EqualFold)
}

// RepositoryKey returns a text that is the same for the ways to one repository, on their usual ports.
func RepositoryKey(url string) string {
	a, err := Parse(url)
	if err != nil {
		return Redact(url)
	}
	host := a.URL().Hostname()
	if port := a.URL().Port(); a.Scheme != SSH && !slices.Contains([]string{"", "80", "443"}, port) {
		host += ":" + port
	}
	return strings.ToLower(fmt.Sprint(a.Scheme == OCI, " ", host, a.elements()))
}

func (a Address) elements() []string {
	elements := strings.FieldsFunc(a.Path, func(r rune) bool { return r == '/' })
	for i := range elements {
		elements[i] = strings.TrimSuffix(elements[i], ".git")
	}
	return elements
}
