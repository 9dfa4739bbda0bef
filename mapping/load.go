package mapping

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

//go:embed default
var embedded embed.FS

// FileName is what the default mapping's main file is called.
const FileName = "mapping.yaml"

// DefaultFiles returns the default mapping with its tables, tests and JSON Schema.
func DefaultFiles() fs.FS {
	files, err := fs.Sub(embedded, "default")
	if err != nil {
		panic(err) // The name is a constant.
	}
	return files
}

var defaultMapping = sync.OnceValue(func() *Mapping {
	m, err := Compile(FileName, func(path string) ([]byte, error) { return fs.ReadFile(DefaultFiles(), path) })
	if err != nil {
		panic(err) // The files are part of the binary, and tested.
	}
	return m
})

// Default returns the default mapping.
func Default() *Mapping { return defaultMapping() }

// Load compiles the mapping file at path, or the one in the folder at path.
// No path means the default mapping.
func Load(path string) (*Mapping, error) {
	if path == "" {
		return Default(), nil
	}
	return Compile(MainFile(path), ReadFile)
}

// MainFile returns path, or the mapping file in it if it is a folder.
func MainFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, FileName)
	}
	return path
}

// ReadFile reads one of a mapping's files from disk, up to MaxFileBytes.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, MaxFileBytes>>20)
	}
	return data, err
}
