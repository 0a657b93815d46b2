// Package sops decrypts files that the sops program encrypted, in memory.
package sops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/stores/dotenv"
	"github.com/getsops/sops/v3/stores/ini"
	jsonstore "github.com/getsops/sops/v3/stores/json"
	yamlstore "github.com/getsops/sops/v3/stores/yaml"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-gitops/holdfast/internal/prose"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object/policy"
)

const marker = "ENC[AES256_GCM,data:"

var (
	ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]{16,},tag:[\w+/=]{16,},type:\w+\]`)
	// macLine finds the checksum that every encrypted file has, in any format.
	macLine   = regexp.MustCompile(`(?:\b|sops_)mac["']?\s*[:=]\s*["']?` + ciphertext.String())
	dotenvMAC = regexp.MustCompile(`(?m)^sops_mac=`)
	iniHeader = regexp.MustCompile(`(?m)^\[sops\]$`)
	separator = regexp.MustCompile(`(?m)^---([ \t].*)?\n`)
)

// HasCiphertext reports whether text holds a value that sops encrypted.
func HasCiphertext(text []byte) bool {
	return bytes.Contains(text, []byte(marker)) && ciphertext.Match(text)
}

// IsEncrypted reports whether content is a file that sops wrote, with more than objects that stay encrypted.
func IsEncrypted(content []byte) bool {
	text := prose.Decode(content)
	return bytes.Contains(text, []byte(marker)) && needsDecryption(text)
}

func needsDecryption(text []byte) bool {
	if !macLine.Match(text) {
		return false
	}
	isMentioned := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if !isMentioned(operatorKind) && !slices.ContainsFunc(policy.NoDecryptionKeys, isMentioned) {
		return true
	}
	documents, err := yamldoc.Values("", text)
	return err != nil || slices.ContainsFunc(documents, func(document any) bool {
		fields, _ := document.(map[string]any)
		return fields["sops"] != nil && !StaysEncrypted(fields)
	})
}

const operatorKind = "SopsSecret"

// StaysEncrypted reports whether an object is meant to arrive encrypted, for an operator to open.
func StaysEncrypted(fields map[string]any) bool {
	return fields["kind"] == operatorKind || policy.StaysEncrypted(func(key string) string {
		value, _, _ := unstructured.NestedString(fields, "metadata", "annotations", key)
		return value
	})
}

// Decrypt returns a file's plain content, and passes each decrypted value to seen.
func (k *Keys) Decrypt(ctx context.Context, name string, content []byte, seen func(value string)) ([]byte, error) {
	return transform(name, content, func(tree sops.Tree) (bool, error) {
		key, err := k.dataKey(ctx, &tree.Metadata)
		if err != nil {
			return false, err
		}
		cipher := aes.NewCipher()
		// The library's errors quote the values at fault.
		have, err := tree.Decrypt(key, watchedCipher{cipher, seen})
		if err != nil {
			return false, errors.New("a value in it was added, moved or damaged after it was encrypted; edit it only with sops")
		}
		if want, _ := cipher.Decrypt(tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339)); want != have && !k.IgnoreMAC { // A MAC that cannot be decrypted matches nothing.
			return false, errors.New("its MAC does not match, which an edit by hand causes, even of a field that is not encrypted; to mend it, open and save it with sops --ignore-mac")
		}
		return true, nil
	})
}

type watchedCipher struct {
	sops.Cipher
	seen func(string)
}

func (c watchedCipher) Decrypt(ciphertext string, key []byte, additionalData string) (any, error) {
	value, err := c.Cipher.Decrypt(ciphertext, key, additionalData)
	switch plain := value.(type) {
	case sops.Comment, bool, nil:
	case []byte:
		c.seen(string(plain))
	default:
		c.seen(fmt.Sprint(plain))
	}
	return value, err
}

type store interface {
	LoadEncryptedFile([]byte) (sops.Tree, error)
	EmitPlainFile(sops.TreeBranches) ([]byte, error)
}

// transform has open turn each encrypted part of a file plain, or drop it.
func transform(name string, content []byte, open func(sops.Tree) (keep bool, err error)) ([]byte, error) {
	text := bytes.ReplaceAll(prose.Decode(content), []byte("\r\n"), []byte("\n"))
	format, parts, err := split(name, text)
	if err != nil {
		return nil, err
	}
	for i, part := range parts {
		if !needsDecryption(part) {
			continue
		}
		tree, err := format.LoadEncryptedFile(part)
		if err != nil {
			return nil, errors.New("it holds encrypted values, and its sops section is missing or damaged")
		}
		keep, err := open(tree)
		if parts[i] = nil; err == nil && keep {
			parts[i], err = format.EmitPlainFile(tree.Branches)
		}
		if err != nil {
			return nil, err
		}
	}
	return bytes.Join(parts, []byte("---\n")), nil
}

// split tells the format by content, since sops can be told to ignore a file's name.
func split(name string, text []byte) (store, [][]byte, error) {
	options := config.NewStoresConfig()
	switch {
	case dotenvMAC.Match(text):
		return dotenv.NewStore(&options.Dotenv), [][]byte{text}, nil
	case iniHeader.Match(text):
		return ini.NewStore(&options.INI), [][]byte{text}, nil
	}
	// sops follows aliases without a limit.
	if _, err := yamldoc.Values(name, text); err != nil {
		return nil, nil, err
	}
	var keys map[string]json.RawMessage
	switch isJSON := json.Unmarshal(text, &keys) == nil; {
	case isJSON && len(keys) == 2 && bytes.HasPrefix(keys["data"], []byte(`"`)) && !strings.EqualFold(path.Ext(name), ".json"):
		return jsonstore.NewBinaryStore(&options.JSONBinary), [][]byte{text}, nil
	case isJSON:
		return jsonstore.NewStore(&options.JSON), [][]byte{text}, nil
	default:
		return yamlstore.NewStore(&options.YAML), joinedFiles(text), nil
	}
}

// joinedFiles takes apart YAML files that were encrypted separately and then
// joined. The documents of one file share their MAC.
func joinedFiles(text []byte) (files [][]byte) {
	var last string
	for _, document := range separator.Split(string(text), -1) {
		if mac := macLine.FindString(document); mac != "" && mac == last {
			files[len(files)-1] = fmt.Appendf(files[len(files)-1], "---\n%s", document)
		} else {
			files, last = append(files, []byte(document)), mac
		}
	}
	return files
}
