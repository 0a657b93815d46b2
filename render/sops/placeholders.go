package sops

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/getsops/sops/v3"
)

// Placeholder stands for a secret. It is valid base64, as a Secret's data must be.
const Placeholder = "REDACTED"

// Placeholders returns a file with a value of the right type in place of each
// encrypted one. A manifest whose very kind is encrypted is left out, and
// complete is then false.
func Placeholders(name string, content []byte) (plain []byte, complete bool, err error) {
	complete = true
	plain, err = transform(name, content, func(tree sops.Tree) (bool, error) {
		cipher := placeholderCipher{paths: map[string]bool{}}
		if _, err := tree.Decrypt(nil, cipher); err != nil {
			return false, errors.New("a value in it was added after it was encrypted; edit it only with sops")
		}
		keep := !cipher.paths["apiVersion:"] || !cipher.paths["kind:"]
		complete = complete && keep
		return keep, nil
	})
	return plain, complete, err
}

type placeholderCipher struct {
	sops.Cipher
	paths map[string]bool
}

func (c placeholderCipher) Decrypt(ciphertext string, _ []byte, path string) (any, error) {
	c.paths[path] = true
	_, kind, _ := strings.Cut(strings.TrimSuffix(ciphertext, "]"), ",type:")
	switch kind {
	case "":
		if ciphertext != "" {
			return nil, errors.New("not encrypted")
		}
		return "", nil
	case "int", "float":
		return 1, nil
	case "bool":
		return false, nil
	case "comment":
		return sops.Comment{}, nil
	default:
		// It changes when the value does, so that a diff can tell.
		return fmt.Sprintf("%s%.4x", Placeholder, sha256.Sum256([]byte(ciphertext))), nil
	}
}
