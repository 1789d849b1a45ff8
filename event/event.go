// Package event defines the CloudEvents that lbreg publishes, and what a
// function that handles them looks like.
package event

import (
	"encoding/json"
	"fmt"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/google/uuid"
)

// Event is a CloudEvent. On the wire it is always structured JSON.
type Event = cloudevents.Event

// Types of event in the log, each with the type of its data.
const (
	NodeAdded        = "dev.lbreg.node.added"        // NodeChange
	NodeChanged      = "dev.lbreg.node.changed"      // NodeChange
	NodeDeleted      = "dev.lbreg.node.deleted"      // NodeChange
	NodeCleanChanged = "dev.lbreg.nodeclean.changed" // NodeChange: an operator's request
	EndpointsChanged = "dev.lbreg.endpoints.changed" // NodeChange
	HoldChanged      = "dev.lbreg.hold.changed"      // NodeChange
	PodAdded         = "dev.lbreg.pod.added"         // PodChange
	PodChanged       = "dev.lbreg.pod.changed"       // PodChange
	PodDeleted       = "dev.lbreg.pod.deleted"       // PodChange
	ServiceChanged   = "dev.lbreg.service.changed"   // ServiceChange
	RegistrarAdded   = "dev.lbreg.registrar.added"   // RegistrarChange
	RegistrarChanged = "dev.lbreg.registrar.changed" // RegistrarChange
	RegistrarDeleted = "dev.lbreg.registrar.deleted" // RegistrarChange
	WriteDecided     = "dev.lbreg.write.decided"     // Decision
	WriteConfirmed   = "dev.lbreg.write.confirmed"   // Outcome
	WriteFailed      = "dev.lbreg.write.failed"      // Outcome
	LogGap           = "dev.lbreg.log.gap"           // Gap
)

// New returns an event about subject, from the named component. The id comes from [NewID].
func New[T any](id, component, eventType, subject string, at time.Time, data T) Event {
	e := cloudevents.New()
	e.SetID(id)
	e.SetSource("/lbreg/" + component)
	e.SetType(eventType)
	e.SetSubject(subject)
	e.SetTime(at)
	_ = e.SetData(cloudevents.ApplicationJSON, data) // the data types above always marshal
	SetCause(&e, id)
	return e
}

// NewID returns a fresh event id. It is a version 7 UUID, so ids sort by time.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// DataOf decodes an event's data. Its error is an [ErrMalformed].
func DataOf[T any](e Event) (T, error) {
	var data T
	if err := json.Unmarshal(e.Data(), &data); err != nil {
		return data, fmt.Errorf("%w: data of %s: %w", ErrMalformed, e.Type(), err)
	}
	return data, nil
}
