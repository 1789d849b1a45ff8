package history

import (
	"github.com/lbreg/lbreg/provider"
)

// State says whether a backend is in its set.
type State string

// The states.
const (
	In       State = "in"
	Draining State = "draining"
	Out      State = "out"
	// Unknown means that a gap in the log follows the last that is known of the backend.
	Unknown State = "unknown"
)

// StateOf takes a backend from before or after a change.
func StateOf(backend *provider.Backend) State {
	switch {
	case backend == nil:
		return Out
	case backend.Drain:
		return Draining
	}
	return In
}
