package history

import (
	"github.com/lbreg/lbreg/provider"
)

// State is where a backend stands in its set.
type State string

// The states.
const (
	In       State = "in"
	Draining State = "draining"
	Out      State = "out"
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
