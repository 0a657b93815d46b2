package sources

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

// Credentials give access to a repository. They cannot be printed.
type Credentials struct {
	auth transport.AuthMethod
}

// ParseCredentials reads the data of a Secret: bearerToken, or username and password.
func ParseCredentials(data map[string][]byte) (Credentials, error) {
	// A Secret made from a file often ends in a newline.
	value := func(key string) string { return strings.TrimRight(string(data[key]), "\r\n") }
	switch {
	case value("bearerToken") != "":
		return Credentials{&githttp.TokenAuth{Token: value("bearerToken")}}, nil
	case value("username") != "" && value("password") != "":
		return Credentials{&githttp.BasicAuth{Username: value("username"), Password: value("password")}}, nil
	default:
		return Credentials{}, errors.New("it needs the key bearerToken, or both username and password")
	}
}

// Format prints a placeholder for every verb.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[credentials]")) }
