package history

import (
	"cmp"

	"github.com/lbreg/lbreg/event"
)

// Writer is a registrar at one balancer. It has one write in flight at most.
type Writer struct{ Registrar, Balancer string }

// Write links the events of a decision to its outcome.
type Write struct {
	Writer
	// ID is that of the decision's first event.
	ID string
	// Input is empty in an outcome.
	Input string
}

// WriteOf reads a decision or an outcome, without decoding the changes.
func WriteOf(e Entry) (Write, error) {
	data, err := DataOf[struct {
		event.Target
		Decision  string `json:"decision"`
		Continues string `json:"continues"`
		Input     string `json:"input"`
	}](e)
	id := cmp.Or(data.Decision, data.Continues, e.ID)
	return Write{Writer: Writer{data.Registrar, data.Balancer}, ID: id, Input: data.Input}, err
}
