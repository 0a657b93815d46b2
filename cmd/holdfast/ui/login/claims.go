package login

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Identity is who Kubernetes takes a person for.
type Identity struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
}

// Claims says how an ID token gives an Identity.
type Claims struct {
	Username, Groups string
	// Prefix keeps the provider's names apart from all others in the cluster.
	Prefix string
}

const reserved = "system:"

func (c Claims) check() error {
	switch {
	case c.Username == "":
		return errors.New("--username-claim is empty")
	case c.Prefix == "", strings.HasPrefix(c.Prefix, reserved), strings.HasPrefix(reserved, c.Prefix):
		return errors.New("--claim-prefix must not be empty, or lead to Kubernetes' own names")
	default:
		return nil
	}
}

func (c Claims) identify(claims map[string]json.RawMessage) (Identity, error) {
	var name string
	if json.Unmarshal(claims[c.Username], &name) != nil {
		return Identity{}, fmt.Errorf("the provider gives no claim %s", c.Username)
	}
	// Some providers write it as text.
	verified := strings.Trim(string(claims["email_verified"]), `"`)
	if verified != "true" && (verified != "" || c.Username == "email") {
		return Identity{}, errors.New("the provider has not verified your email address")
	}
	var groups []string
	if given := claims[c.Groups]; given != nil && json.Unmarshal(given, &groups) != nil {
		if groups = []string{""}; json.Unmarshal(given, &groups[0]) != nil {
			return Identity{}, fmt.Errorf("the claim %s is not a list of names", c.Groups)
		}
	}
	var prefixed []string
	for _, one := range append([]string{name}, groups...) {
		if one == "" || one != strings.TrimSpace(one) || strings.ContainsFunc(one, unicode.IsControl) || strings.HasPrefix(one, reserved) {
			return Identity{}, fmt.Errorf("the provider gives the name %.100q, which is empty, malformed or Kubernetes' own", one)
		}
		prefixed = append(prefixed, c.Prefix+one)
	}
	slices.Sort(prefixed[1:])
	return Identity{Name: prefixed[0], Groups: slices.Compact(prefixed[1:])}, nil
}
