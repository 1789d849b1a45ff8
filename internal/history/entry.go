// Package history reads the event log, from NATS or from an export, and writes exports.
//
// Nothing here keeps more in memory as the log grows.
package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	jsoniter "github.com/json-iterator/go"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history/inputs"
)

const (
	source     = "history"
	typePrefix = "dev.lbreg."
)

// Log is a history to read.
type Log interface {
	// Read visits the events in order, with an [event.LogGap] wherever some are
	// missing. It may pass over those before since.
	Read(ctx context.Context, since time.Time, visit func(Entry) error) error
	// Store has the input of a decision once Read has visited it.
	inputs.Store
}

// Entry is an event of which only the envelope has been read: most questions pass over most events.
type Entry struct {
	ID, Type, Subject string
	Time              time.Time
	// Raw is the whole event in JSON.
	Raw []byte

	// position is the event's place in an export, counted from 1.
	position int
	// origin and number say where it was found, as in "line 7".
	origin string
	number uint64
	// derived means that any reader can work it out again.
	derived bool
}

// ShortType is the type without its prefix, as in node.added.
func (e Entry) ShortType() string { return strings.TrimPrefix(e.Type, typePrefix) }

// DataOf decodes an entry's data. Its error says where the entry is.
func DataOf[T any](e Entry) (T, error) {
	data, err := decode[T](e)
	if err != nil {
		err = e.damaged(err)
	}
	return data, err
}

func decode[T any](e Entry) (T, error) {
	var whole struct {
		Data T `json:"data"`
	}
	err := jsoniter.Unmarshal(e.Raw, &whole)
	return whole.Data, err
}

// checkData fails where [DataOf] would, for the entry's own type of data.
func (e Entry) checkData() (err error) {
	switch {
	case e.IsAboutNode():
		_, err = decode[event.NodeChange](e)
	case e.IsAboutRegistrar():
		_, err = decode[event.RegistrarChange](e)
	case e.IsOutcome():
		_, err = decode[event.Outcome](e)
	case e.Type == event.ServiceChanged:
		_, err = decode[event.ServiceChange](e)
	case e.Type == event.LogGap:
		_, err = decode[event.Gap](e)
	case e.Type == event.WriteDecided:
		_, err = decode[event.Decision](e)
	}
	if err != nil {
		return fmt.Errorf("the data of its %s event is damaged", e.ShortType())
	}
	return nil
}

func (e Entry) damaged(err error) error {
	// The standard library words it better.
	if syntax := json.Unmarshal(e.Raw, &struct{}{}); syntax != nil {
		err = syntax
	}
	return fmt.Errorf("%s %d: the %s event is damaged: %w", e.origin, e.number, e.ShortType(), err)
}

var errNotEvent = errors.New("it is not an event of lbreg's")

// peek reads attributes until it has those of an entry, which usually come ahead of the data.
func peek(raw []byte, positioned bool) (Entry, error) {
	e := Entry{Raw: raw}
	it := jsoniter.ConfigDefault.BorrowIterator(raw)
	defer jsoniter.ConfigDefault.ReturnIterator(it)
	complete := func() bool {
		return e.ID != "" && e.Type != "" && !e.Time.IsZero() && (e.position > 0 || !positioned) && (e.Subject != "" || e.Type == bus.InputStored)
	}
	it.ReadObjectCB(func(it *jsoniter.Iterator, attribute string) bool {
		switch attribute {
		case "id":
			e.ID = it.ReadString()
		case "type":
			e.Type = it.ReadString()
		case "subject":
			e.Subject = it.ReadString()
		case "time":
			e.Time, _ = time.Parse(time.RFC3339, it.ReadString())
		case positionAttribute:
			e.position = it.ReadInt()
		default:
			it.Skip()
		}
		return it.Error == nil && !complete()
	})
	switch {
	case bytes.HasPrefix(raw, []byte("{")) && (it.Error != nil || !bytes.HasSuffix(raw, []byte("}"))):
		return e, errors.New("it is not one whole JSON object")
	case !complete() || !strings.HasPrefix(e.Type, typePrefix):
		return e, errNotEvent
	}
	return e, nil
}

func newEntry[T any](eventType, subject string, at time.Time, data T) Entry {
	e := event.New(event.NewID(), source, eventType, subject, at, data)
	raw, _ := json.Marshal(e) // every Data marshals
	return Entry{ID: e.ID(), Type: eventType, Subject: subject, Time: at, Raw: raw}
}

func newGap(at time.Time, format string, args ...any) Entry {
	return newEntry(event.LogGap, "log", at, event.Gap{Reason: fmt.Sprintf(format, args...)})
}

// IsAboutNode reports whether the data is an [event.NodeChange].
func (e Entry) IsAboutNode() bool {
	switch e.Type {
	case event.NodeAdded, event.NodeChanged, event.NodeDeleted, event.NodeCleanChanged, event.EndpointsChanged:
		return true
	}
	return false
}

// IsAboutRegistrar reports whether the data is an [event.RegistrarChange].
func (e Entry) IsAboutRegistrar() bool { return strings.HasPrefix(e.Type, typePrefix+"registrar.") }

// IsOutcome reports whether the data is an [event.Outcome].
func (e Entry) IsOutcome() bool { return e.Type == event.WriteConfirmed || e.Type == event.WriteFailed }
