package haproxyinit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write creates the files in dir, which must be new or empty. It writes all of them or none.
func Write(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fmt.Errorf("the directory %s is not empty, and may hold keys that are in use: give another --dir", dir)
	}
	var created []string
	for _, f := range files {
		path := filepath.Join(dir, f.Path)
		if err := create(path, f); err != nil {
			for _, path := range created {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
		created = append(created, path)
	}
	return nil
}

func create(path string, f File) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode())
	if err != nil {
		return err
	}
	_, err = file.Write(f.Content)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (f File) mode() fs.FileMode {
	if f.Private {
		return 0o600
	}
	return 0o644
}

// Print writes each file under a line with its path and mode.
func Print(w io.Writer, files []File) error {
	for _, f := range files {
		if _, err := fmt.Fprintf(w, "# ==> %s (mode %04o)\n%s\n", f.Path, f.mode(), f.Content); err != nil {
			return err
		}
	}
	return nil
}
