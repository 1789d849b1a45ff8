package history

import (
	"cmp"

	"github.com/lbreg/lbreg/event"
)

// Writer is a registrar at one balancer. It has one write in flight at most.
type Writer struct{ Registrar, Balancer string }

// Write is what ties the events of a decision and its outcome together.
type Write struct {
	Writer
	// ID is that of the decision's first event.
	ID string
	// Input is empty in an outcome.
	Input string
}

// WriteOf reads a decision or an outcome, and spares decoding the changes.
func WriteOf(e Entry) (Write, error) {
	data, err := DataOf[struct {
		event.Target
		Decision  string `json:"decision"`
		Continues string `json:"continues"`
		Input     string `json:"input"`
	}](e)
	return Write{Writer{data.Registrar, data.Balancer}, cmp.Or(data.Decision, data.Continues, e.ID), data.Input}, err
}
