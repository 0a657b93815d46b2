package sops

import (
	"regexp"
)

// pluginScheme matches what helm-secrets writes before a file's name: its scheme, any key to import, and sops as its backend.
var pluginScheme = regexp.MustCompile(`^(?:secrets://|secrets\+(?:age|gpg)-import(?:-kubernetes)?://[^?]*\?)(\?)?(?:sops!)?([^!]*)$`)

// WithoutScheme returns the file that a name for the Helm plugin helm-secrets stands for, and whether it may be missing.
// Any file is decrypted with the unit's keys, so the scheme adds nothing. Every other name stays as it is.
func WithoutScheme(name string) (file string, isOptional bool) {
	if match := pluginScheme.FindStringSubmatch(name); match != nil {
		return match[2], match[1] != ""
	}
	return name, false
}
