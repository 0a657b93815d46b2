package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// MaxFileSize bounds what one Read may hold in memory.
const MaxFileSize = 32 << 20

// The errors of a Read.
var (
	ErrFileTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	ErrNoFile       = errors.New("it is not a file")
)

// Tree is as in package sources.
type Tree interface {
	Stat(name string) (mode fs.FileMode, hash string, err error)
	List(name string) ([]string, error)
	Read(name string) ([]byte, error)
}

// Snapshot is as in package sources.
type Snapshot struct {
	Revision, Version string
	Time              time.Time
	Tree              Tree
}
