package history

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	jsoniter "github.com/json-iterator/go"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/text"
)

const (
	exportVersion = 1
	// positionAttribute numbers the events of an export, so that no line goes astray unnoticed.
	positionAttribute = "exportposition"
)

// line is an event in an export. The data comes last, so that [peek] can stop short of it.
type line struct {
	Position        int             `json:"exportposition"`
	SpecVersion     string          `json:"specversion"`
	ID              string          `json:"id"`
	Source          string          `json:"source"`
	Type            string          `json:"type"`
	Subject         string          `json:"subject,omitempty"`
	Time            string          `json:"time"`
	CausationID     string          `json:"causationid,omitempty"`
	TraceParent     string          `json:"traceparent,omitempty"`
	DataContentType string          `json:"datacontenttype,omitempty"`
	Data            json.RawMessage `json:"data,omitempty"`
}

type exporter struct {
	log      Log
	w        io.Writer
	written  *shelf
	position int
}

// Export writes what passes the filter as CloudEvents in JSON Lines, with each
// part of an input once, ahead of the first decision that needs it.
func Export(ctx context.Context, log Log, filter Filter, taken time.Time, w io.Writer) error {
	written, err := newShelf()
	if err != nil {
		return err
	}
	defer written.Close()
	x := &exporter{log: log, w: w, written: written}
	header := newEntry(ExportBegan, "log", taken, ExportHeader{Version: exportVersion, Filter: filter.String()})
	if err := x.write(ctx, header); err != nil {
		return err
	}
	err = Pipe(ctx, log, filter, func(e Entry) (Job[[]Entry], error) {
		if e.derived {
			return nil, nil
		}
		return func(ctx context.Context) ([]Entry, error) { return x.withInput(ctx, e) }, nil
	}, func(entries []Entry) error { return x.write(ctx, entries...) })
	if live, ok := log.(Live); err != nil && (!ok || !live.Follow || ctx.Err() == nil) {
		return err // and the export shows that it is cut off
	}
	return x.write(ctx, newEntry(ExportEnded, "log", time.Now(), struct{}{}))
}

// withInput puts the parts that have yet to be written ahead of a decision.
func (x *exporter) withInput(ctx context.Context, e Entry) ([]Entry, error) {
	if e.Type != event.WriteDecided {
		return []Entry{e}, nil
	}
	decision, err := DataOf[event.Decision](e)
	if err != nil || decision.Input == "" {
		return []Entry{e}, err
	}
	entries, err := x.unwritten(ctx, decision.Input)
	if len(entries) == 1 {
		hashes, _ := inputs.Referenced(entries[0].Raw) // a replay will say that it is damaged
		var rest []Entry
		rest, err = x.unwritten(ctx, hashes...)
		entries = slices.Concat(rest, entries)
	}
	return append(entries, e), err
}

func (x *exporter) unwritten(ctx context.Context, hashes ...string) (parts []Entry, err error) {
	for _, hash := range hashes {
		written, err := x.written.has(ctx, hash)
		if written {
			continue
		}
		var raw []byte
		if err == nil {
			raw, err = x.log.InputPart(ctx, hash)
		}
		if err == nil {
			parts = append(parts, Entry{ID: hash, Type: bus.InputStored, Raw: raw})
		} else if !errors.Is(err, bus.ErrNoPart) {
			return nil, err
		}
	}
	return parts, nil
}

func (x *exporter) write(ctx context.Context, entries ...Entry) error {
	for _, e := range entries {
		if e.Type == bus.InputStored {
			// Decisions that were read at the same time may have fetched the same part.
			written, err := x.written.has(ctx, e.ID)
			if written {
				continue
			}
			if err = errors.Join(err, x.written.put(e.ID, nil)); err != nil {
				return err
			}
		}
		var l line
		if err := jsoniter.Unmarshal(e.Raw, &l); err != nil {
			return e.damaged(err)
		}
		x.position++
		l.Position = x.position
		if err := text.WriteJSONLine(x.w, l); err != nil {
			return err
		}
	}
	return nil
}
