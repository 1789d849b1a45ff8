// Package history reads the event log, from NATS or from an export, and writes exports.
// It also makes the events that reconcile logs.
//
// A reader's memory does not grow with the log.
package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history/inputs"
)

const (
	source     = "history"
	typePrefix = "dev.lbreg."
)

// Log is a history to read.
type Log interface {
	// Read visits each event once, in order, with an [event.LogGap] wherever
	// some are missing. It may skip those before since.
	Read(ctx context.Context, since time.Time, visit func(Entry) error) error
	// Store has the input of a decision once Read has visited it.
	inputs.Store
}

// Entry is an event whose data has not been decoded, since most questions skip most events.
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
	// derived means that a reader inferred it, so it is not exported.
	derived bool
}

// ShortType is the type without its prefix, as in node.added.
func (e Entry) ShortType() string { return strings.TrimPrefix(e.Type, typePrefix) }

// DataOf decodes an entry's data. Its error says where the entry is.
func DataOf[T any](e Entry) (T, error) {
	var whole struct {
		Data T `json:"data"`
	}
	if err := json.Unmarshal(e.Raw, &whole); err != nil {
		return whole.Data, e.damaged(err)
	}
	return whole.Data, nil
}

func (e Entry) damaged(err error) error {
	return fmt.Errorf("%s %d: the %s event is damaged: %.200s", e.origin, e.number, e.ShortType(), err.Error())
}

// checkData fails where [DataOf] would, for the entry's own type of data.
func (e Entry) checkData() (err error) {
	switch {
	case e.IsAboutNode():
		_, err = DataOf[event.NodeChange](e)
	case e.IsAboutPod():
		_, err = DataOf[event.PodChange](e)
	case e.IsAboutRegistrar():
		_, err = DataOf[event.RegistrarChange](e)
	case e.IsOutcome():
		_, err = DataOf[event.Outcome](e)
	case e.Type == event.ServiceChanged:
		_, err = DataOf[event.ServiceChange](e)
	case e.Type == event.LogGap:
		_, err = DataOf[event.Gap](e)
	case e.Type == event.WriteDecided:
		_, err = DataOf[event.Decision](e)
	case e.Type == event.HealthChanged:
		_, err = DataOf[event.HealthReport](e)
	case e.Type == event.BalancerReloaded:
		_, err = DataOf[event.Reload](e)
	case e.Type == event.BalancerNamed:
		_, err = DataOf[event.NameReport](e)
	}
	if err != nil {
		return fmt.Errorf("the data of its %s event is damaged", e.ShortType())
	}
	return nil
}

// maxValues bounds the memory that decoding one event takes. Three bytes of JSON can become a struct of hundreds.
const maxValues = 100_000

var (
	errNotEvent      = errors.New("it is not an lbreg event")
	errTooManyValues = fmt.Errorf("it has more than %d values, which no event has", maxValues)
)

// parseEntry reads an event's attributes.
func parseEntry(raw []byte) (Entry, error) {
	var attributes struct {
		ID       string    `json:"id"`
		Type     string    `json:"type"`
		Subject  string    `json:"subject"`
		Time     time.Time `json:"time"`
		Position int       `json:"exportposition"`
	}
	if bytes.Count(raw, []byte(",")) > maxValues {
		return Entry{}, errTooManyValues
	}
	err := json.Unmarshal(raw, &attributes)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case !bytes.HasPrefix(raw, []byte("{")):
		return Entry{}, errNotEvent
	case malformed:
		return Entry{}, fmt.Errorf("it is not one whole JSON object (%w)", err)
	case err != nil:
		return Entry{}, fmt.Errorf("an attribute is invalid (%.200s)", err.Error())
	case attributes.ID == "" || attributes.Time.IsZero() || !strings.HasPrefix(attributes.Type, typePrefix):
		return Entry{}, errNotEvent
	}
	return Entry{
		ID: attributes.ID, Type: attributes.Type, Subject: attributes.Subject, Time: attributes.Time,
		Raw: raw, position: attributes.Position,
	}, nil
}

func newEntry[T any](eventType, subject string, at time.Time, data T) Entry {
	e := event.New(event.NewID(), source, eventType, subject, at, data)
	raw, _ := json.Marshal(e) // every type of data marshals
	return Entry{ID: e.ID(), Type: eventType, Subject: subject, Time: at, Raw: raw}
}

// IsAboutNode reports whether the data is an [event.NodeChange].
func (e Entry) IsAboutNode() bool {
	switch e.Type {
	case event.NodeAdded, event.NodeChanged, event.NodeDeleted, event.NodeCleanChanged, event.EndpointsChanged,
		event.HoldChanged:
		return true
	}
	return false
}

// IsAboutPod reports whether the data is an [event.PodChange].
func (e Entry) IsAboutPod() bool { return strings.HasPrefix(e.Type, typePrefix+"pod.") }

// IsAboutRegistrar reports whether the data is an [event.RegistrarChange].
func (e Entry) IsAboutRegistrar() bool { return strings.HasPrefix(e.Type, typePrefix+"registrar.") }

// IsOutcome reports whether the data is an [event.Outcome].
func (e Entry) IsOutcome() bool { return e.Type == event.WriteConfirmed || e.Type == event.WriteFailed }
