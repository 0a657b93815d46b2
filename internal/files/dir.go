package files

import (
	"os"
	"path/filepath"
)

// ReadDir reads a folder whose files stand for the keys of a Secret.
func ReadDir(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	data := map[string][]byte{}
	for _, entry := range entries {
		// A mounted Secret's files are links.
		name := filepath.Join(dir, entry.Name())
		if info, _ := os.Stat(name); info != nil && info.Mode().IsRegular() && info.Size() <= 1<<20 {
			if data[entry.Name()], err = os.ReadFile(name); err != nil {
				break
			}
		}
	}
	return data, err
}
