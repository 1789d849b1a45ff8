package history

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/text"
)

const exportVersion = 1

// line is an event in an export. Position numbers the lines, so that a reader notices a missing one.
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
	written  *partFile
	position int
}

// Export writes what passes the filter as CloudEvents in JSON Lines, with each
// part of an input once, ahead of the first decision that needs it.
func Export(ctx context.Context, log Log, filter Filter, taken time.Time, w io.Writer) error {
	written, err := newPartFile()
	if err != nil {
		return err
	}
	defer written.Close()
	x := &exporter{log: log, w: w, written: written}
	header := ExportHeader{Version: exportVersion, Filter: filter.String(), Until: filter.Until}
	if err := x.write(newEntry(ExportBegan, "log", taken, header)); err != nil {
		return err
	}
	err = Pipe(ctx, log, filter, func(e Entry) (Job[[]Entry], error) {
		if e.derived {
			return nil, nil
		}
		return func(ctx context.Context) ([]Entry, error) { return x.withInput(ctx, e) }, nil
	}, func(entries []Entry) error { return x.write(entries...) })
	live, _ := log.(Live)
	if stoppedFollowing := live.Follow && ctx.Err() != nil; err != nil && !stoppedFollowing {
		return err // without its last line, the export reads as cut off
	}
	return x.write(newEntry(ExportEnded, "log", time.Now(), struct{}{}))
}

// withInput puts the parts that are not yet written before a decision.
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
	fetched := map[string]bool{}
	for _, hash := range hashes {
		if fetched[hash] || x.written.has(hash) {
			continue
		}
		fetched[hash] = true
		raw, err := x.log.InputPart(ctx, hash)
		if err == nil {
			parts = append(parts, Entry{ID: hash, Type: bus.InputStored, Raw: raw})
		} else if !errors.Is(err, bus.ErrNoPart) {
			return nil, err
		}
	}
	return parts, nil
}

func (x *exporter) write(entries ...Entry) error {
	for _, e := range entries {
		if e.Type == bus.InputStored {
			// Decisions that were read at the same time may have fetched the same part.
			if x.written.has(e.ID) {
				continue
			}
			if err := x.written.put(e.ID, nil); err != nil {
				return err
			}
		}
		var l line
		if err := json.Unmarshal(e.Raw, &l); err != nil {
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
