package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/lbreg/lbreg/internal/history"
)

// rereadable is an export that can be read again, which a [history.File] cannot.
type rereadable struct {
	*history.File
	name string
	// source is the export's own file, or a copy of a pipe as far as it has been read.
	source *os.File
	used   bool
}

func openRereadable(name string, r io.Reader) (_ *rereadable, err error) {
	export := &rereadable{name: name}
	if file, ok := r.(*os.File); ok && isRegular(file) {
		export.source = file
	} else if export.source, err = os.CreateTemp("", "lbreg-export-"); err != nil {
		return nil, fmt.Errorf("set TMPDIR to a folder that can be written: %w", err)
	} else {
		_ = os.Remove(export.source.Name()) // the open file outlives its name
		r = io.TeeReader(r, export.source)
	}
	if export.File, err = history.OpenFile(name, r); err != nil {
		_ = export.source.Close()
		return nil, err
	}
	return export, nil
}

func isRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// Read implements [history.Log].
func (e *rereadable) Read(ctx context.Context, since time.Time, visit func(history.Entry) error) error {
	if e.used {
		if _, err := e.source.Seek(0, io.SeekStart); err != nil {
			return err
		}
		again, err := history.OpenFile(e.name, e.source)
		if err != nil {
			return err
		}
		e.File.Close()
		e.File = again
	}
	e.used = true
	return e.File.Read(ctx, since, visit)
}

func (e *rereadable) Close() {
	e.File.Close()
	_ = e.source.Close()
}
