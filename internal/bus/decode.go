package bus

import (
	"encoding/json"
	"fmt"

	"github.com/lbreg/lbreg/event"
)

// Decode reads and validates one event in structured JSON. Its error is an [event.ErrMalformed].
func Decode(raw []byte) (event.Event, error) {
	var e event.Event
	if err := json.Unmarshal(raw, &e); err != nil {
		return event.Event{}, fmt.Errorf("%w: %w", event.ErrMalformed, err)
	}
	if err := e.Validate(); err != nil {
		return event.Event{}, fmt.Errorf("%w: %w", event.ErrMalformed, err)
	}
	return e, nil
}
