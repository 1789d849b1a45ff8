package wait

import (
	"fmt"
	"time"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/text"
)

// Line is one entry of the feed.
type Line struct {
	Time   time.Time `json:"time"`
	Object string    `json:"object"`
	Type   LineType  `json:"type"`
	// State is set in a [StateLine], and Reason in an [EventLine].
	State   judge.State `json:"state,omitempty"`
	Reason  string      `json:"reason,omitempty"`
	Message string      `json:"message"`
}

// LineType says what a line reports.
type LineType string

// A line reports a change of state, a Kubernetes Event, or trouble with the wait itself.
const (
	StateLine   LineType = "State"
	EventLine   LineType = "Event"
	WarningLine LineType = "Warning"
)

// String is safe to print on a terminal.
func (l Line) String() string {
	label, message := string(l.Type), l.Message
	if l.Type == StateLine {
		label = string(l.State)
	}
	if l.Reason != "" {
		message = l.Reason + ": " + message
	}
	return text.Clean(fmt.Sprintf("%s  %s  %-7s  %s", l.Time.Local().Format(time.TimeOnly), l.Object, label, message))
}

func warning(target Target, format string, args ...any) Line {
	return Line{Time: time.Now(), Object: target.String(), Type: WarningLine, Message: fmt.Sprintf(format, args...)}
}
