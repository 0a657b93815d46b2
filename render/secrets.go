package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-gitops/holdfast/internal/files"
	"github.com/holdfast-gitops/holdfast/internal/redact"
	"github.com/holdfast-gitops/holdfast/internal/yamldoc"
	"github.com/holdfast-gitops/holdfast/object"
	"github.com/holdfast-gitops/holdfast/render/parse"
	"github.com/holdfast-gitops/holdfast/render/sops"
)

// NotDecrypted ends the notice for a file that only a cluster has the key to.
const NotDecrypted = "no key decrypts it, so placeholders stand for its values"

// Read returns a file's content, decrypted if sops encrypted it. All that a
// render uses is read here.
func (j *Job) Read(ctx context.Context, name string) ([]byte, error) {
	content, err := j.Files.Read(name)
	if err == nil {
		err = yamldoc.CheckPointer(name, content)
	}
	if err != nil || !sops.IsEncrypted(content) {
		return content, err
	}
	j.unusual++
	plain, err := j.decrypt(ctx, name, content, !j.Files.IsRemote(name))
	if _, placed := errors.AsType[*files.Error](err); err != nil && !placed {
		err = &files.Error{Position: object.Position{File: name}, Err: err}
	}
	return plain, err
}

// Editor returns what is done to each object that is read, or that kustomize has built.
func (j *Job) Editor(ctx context.Context) parse.Editor {
	return func(fields map[string]any, node *yaml.Node, at parse.Locator) (map[string]any, error) {
		err := parse.EditSecret(fields, func(key string, value []byte) ([]byte, error) {
			if !sops.IsEncrypted(value) || sops.StaysEncrypted(fields) {
				return value, nil
			}
			j.unusual++
			plain, err := j.decrypt(ctx, key, value, false)
			if err != nil {
				return nil, files.Errorf(at(yamldoc.Find(node, "data", key)), "data.%s: %w", key, err)
			}
			j.Secrets.Add(string(plain))
			return plain, nil
		})
		if err != nil {
			return nil, err
		}
		return j.SubstituteInObject(fields, node, at)
	}
}

func (j *Job) decrypt(ctx context.Context, name string, content []byte, isOwnFile bool) ([]byte, error) {
	if j.Unit.Decryption == nil && j.Skims {
		plain, _, err := sops.Placeholders(name, content)
		return plain, err
	}
	d := cmp.Or(j.Unit.Decryption, j.DefaultKeys)
	if d == nil {
		return nil, ErrNoDecryption
	}
	if d.IsLent && !isOwnFile {
		return nil, errors.New("it is encrypted, and the platform's keys open only the files of the platform's repository")
	}
	if err := j.loadKeys(ctx, d); err != nil {
		return nil, fmt.Errorf("cannot decrypt it: %w", err)
	}
	plain, err := j.keys.Decrypt(ctx, name, content, j.Secrets.Add)
	if !errors.Is(err, sops.ErrNoKey) || j.Cluster != nil || !j.Offline.Placeholders {
		j.unsure = j.unsure || errors.Is(err, sops.ErrKMS)
		return plain, err
	}
	plain, complete, err := sops.Placeholders(name, content)
	if j.Notice("%s: %s", name, NotDecrypted); !complete {
		j.Skip(name, "its kind is encrypted")
	}
	return plain, err
}

func (j *Job) loadKeys(ctx context.Context, d *Decryption) error {
	if j.keys != nil {
		return nil
	}
	keys := &sops.Keys{KMS: d.KMS, Own: j.Cluster == nil && j.Offline.OwnKeys, IgnoreMAC: j.Unit.Derived.IgnoreMAC}
	if j.Cluster == nil && !keys.Own {
		keys.KMS = false
	}
	if d.Secret != "" && j.Cluster != nil {
		secret, err := j.ReadData(ctx, Data{Kind: KindSecret, Name: d.Secret, Optional: d.IsOptional})
		switch {
		case err != nil:
			return err
		case secret == nil && d.IsOptional:
			keys.Advice = "the keys belong in the Secret " + d.Secret + ", which holdfast install --sops-key-file makes"
		default:
			if err := keys.Add(secret); err != nil {
				return fmt.Errorf("the Secret %s: %w", d.Secret, err)
			}
		}
	}
	j.keys = keys
	return nil
}

// Secrets are the values that a render decrypted or read from a Secret. They cannot be printed.
type Secrets struct{ values redact.Values }

// Format prints a placeholder for every verb.
func (Secrets) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[secrets]")) }

// MaskText returns a message without the values.
func (s Secrets) MaskText(text string) string { return s.values.Text(text) }

// Holds reports whether a text has one of the values in it.
func (s Secrets) Holds(text string) bool { return len(s.values) > 0 && s.values.In(text) }

// Mask returns a manifest with a placeholder for each field that holds one of the
// values. If there are any, so has all data of a Secret, which may be derived from them.
func (s Secrets) Mask(manifest json.RawMessage) json.RawMessage {
	if len(s.values) == 0 {
		return manifest
	}
	value, _ := parse.DecodeJSON(manifest) // A render made it.
	fields, _ := value.(map[string]any)
	metadata, _ := fields["metadata"].(map[string]any)
	for key := range metadata {
		if key != "name" && key != "namespace" {
			metadata[key] = s.mask(metadata[key], false)
		}
	}
	for key := range fields {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type"}, key) {
			fields[key] = s.mask(fields[key], fields["kind"] == KindSecret && key != "immutable")
		}
	}
	masked, _ := json.Marshal(fields) // It came from JSON.
	return masked
}

func (s Secrets) mask(value any, all bool) any {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			value[key] = s.mask(item, all)
		}
	case []any:
		for i, item := range value {
			value[i] = s.mask(item, all)
		}
	default:
		if all || s.values.In(fmt.Sprint(value)) {
			return sops.Placeholder
		}
	}
	return value
}

// Leniently is for a file that is read as Helm reads it.
func (j *Job) Leniently(d yamldoc.Document) yamldoc.Document {
	return d.Lenient(func(at object.Position) { j.Notice("%s: a key is given again, and this one counts", at) })
}
