package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
)

// maxLine is well above the largest message that NATS takes by default.
const maxLine = 8 << 20

const exportAgain = "export it again with lbreg events -o json"

// File is an export. It can be read once.
type File struct {
	// Taken is when the export began.
	Taken time.Time
	*shelf

	name     string
	header   ExportHeader
	lines    *bufio.Scanner
	line     uint64
	position int
}

// OpenFile checks that r starts as an export does. The name is for errors.
func OpenFile(name string, r io.Reader) (*File, error) {
	f := &File{name: name, lines: bufio.NewScanner(text.Decoded(bufio.NewReaderSize(r, 256<<10)))}
	f.lines.Buffer(nil, maxLine)
	first, err := f.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s is empty: %s", name, exportAgain)
	case err != nil:
		return nil, err
	case first.Type != ExportBegan:
		return nil, f.errorf("an export starts with %s", ExportBegan)
	}
	if f.header, err = DataOf[ExportHeader](first); err != nil {
		return nil, err
	}
	if f.header.Version != exportVersion {
		return nil, fmt.Errorf("%s: line %d: the export has version %d, and this lbreg reads %d: use the lbreg that made it", name, f.line, f.header.Version, exportVersion)
	}
	f.Taken = first.Time
	f.shelf, err = newShelf()
	return f, err
}

// Read implements [Log].
func (f *File) Read(ctx context.Context, _ time.Time, visit func(Entry) error) (err error) {
	if f.header.Filter != "" {
		err = visit(newGap(f.Taken, "this export holds only what matched %s", f.header.Filter))
	}
	for err == nil && ctx.Err() == nil {
		var e Entry
		switch e, err = f.next(); {
		case errors.Is(err, io.EOF):
			return f.errorf("the file is cut off after this line")
		case err != nil:
		case e.Type == ExportEnded:
			if _, err := f.next(); !errors.Is(err, io.EOF) {
				return f.errorf("the export has ended, yet the file goes on")
			}
			return nil
		case e.Type == bus.InputStored:
			err = f.put(e.ID, e.Raw)
		default:
			e.Raw = bytes.Clone(e.Raw)
			err = visit(e)
		}
	}
	return errors.Join(err, ctx.Err())
}

// next returns an entry that is good until the next call.
func (f *File) next() (Entry, error) {
	for f.lines.Scan() {
		f.line++
		raw := bytes.TrimSpace(f.lines.Bytes())
		if len(raw) == 0 || raw[0] == '#' || bytes.HasPrefix(raw, []byte("//")) {
			continue
		}
		e, err := peek(raw, true)
		if errors.Is(err, errNotEvent) {
			return e, f.errorf("it is not a line of an lbreg export")
		}
		if err != nil {
			return e, f.errorf("%v, so the file is cut off or reformatted", err)
		}
		if f.position++; e.position != f.position {
			return e, f.errorf("event %d of the export stands where %d should, so lines were moved, repeated or deleted", e.position, f.position)
		}
		e.origin, e.number = f.name+": line", f.line
		return e, nil
	}
	switch err := f.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		f.line++
		return Entry{}, f.errorf("it is longer than %d MiB, which no event is", maxLine>>20)
	case err != nil:
		return Entry{}, err
	}
	return Entry{}, io.EOF
}

func (f *File) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s: %s", f.name, f.line, fmt.Sprintf(format, args...), exportAgain)
}
