package history

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/lbreg/lbreg/event"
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
	*partFile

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
		return nil, fmt.Errorf("%s: line %d: the export has version %d, not %d: read it with the lbreg that made it",
			name, f.line, f.header.Version, exportVersion)
	}
	f.Taken = first.Time
	f.partFile, err = newPartFile()
	return f, err
}

// Read implements [Log].
func (f *File) Read(ctx context.Context, _ time.Time, visit func(Entry) error) (err error) {
	visit = withoutRepeats(visit)
	if f.header.Filter != "" {
		gap := event.Gap{Reason: "this export holds only what matched " + f.header.Filter}
		if until := f.header.Until; !until.IsZero() && until.Before(f.Taken) {
			gap.From, gap.To = until, f.Taken
		}
		err = visit(newEntry(event.LogGap, "log", f.Taken, gap))
	}
	for err == nil && ctx.Err() == nil {
		var e Entry
		switch e, err = f.next(); {
		case errors.Is(err, io.EOF):
			return f.errorf("the file is cut off after this line")
		case err != nil:
		case e.Type == ExportEnded:
			if _, err := f.next(); !errors.Is(err, io.EOF) {
				return f.errorf("the export has ended, but the file continues")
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

// next returns an entry that is valid until the next call.
func (f *File) next() (Entry, error) {
	for f.lines.Scan() {
		f.line++
		raw := bytes.TrimSpace(f.lines.Bytes())
		if len(raw) == 0 || raw[0] == '#' || bytes.HasPrefix(raw, []byte("//")) {
			continue
		}
		return f.parse(raw)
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

func (f *File) parse(raw []byte) (Entry, error) {
	e, err := parseEntry(raw)
	f.position++
	switch {
	case errors.Is(err, errNotEvent) || err == nil && e.position == 0:
		return e, f.errorf("it is not a line of an lbreg export")
	case errors.Is(err, errTooManyValues):
		return e, f.errorf("%v", err)
	case err != nil:
		return e, f.errorf("%v, so the file is cut off or reformatted", err)
	case e.position != f.position:
		return e, f.errorf("it has event %d of the export instead of %d, so lines were moved, repeated or deleted",
			e.position, f.position)
	}
	e.origin, e.number = f.name+": line", f.line
	return e, nil
}

func (f *File) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s: %s", f.name, f.line, fmt.Sprintf(format, args...), exportAgain)
}
