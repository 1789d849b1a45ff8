package model

import (
	"maps"
	"time"
)

// connectionTime is how long a backend's connections stay open after it starts to drain.
const connectionTime = 5 * time.Second

// saveState writes the state file, from which the next reload takes its backends.
func (b *balancer) saveState() {
	b.tell("the balancer saves its state")
	b.savedAt = b.now
	for _, set := range b.sets {
		set.saved = maps.Clone(set.backends)
	}
}

// reload does what provider.Capabilities.RevertsOnReload describes. Backends that were added since the state was
// saved go missing, removed ones come back, and drain flags may be lost. An old worker keeps the connections.
func (b *balancer) reload(losesFlags bool) {
	// lbreg remembers a removal for an hour, and the documented set-up saves the state far more often.
	if !b.savedAt.IsZero() && b.now.Sub(b.savedAt) > 30*time.Minute {
		b.saveState()
	}
	b.tell("the balancer reloads (losing drain flags: %t)", losesFlags)
	b.started = b.now
	for _, set := range b.sets {
		for address, be := range set.backends {
			if !be.Drain {
				set.oldWorkerSince[address] = b.now
			} else if b.connections(be) > 0 {
				set.oldWorkerSince[address] = be.drained
			}
			if set.saved[address] == nil {
				delete(set.backends, address)
			} else if losesFlags && be.Drain {
				be.Drain = false
			}
		}
		for address, saved := range set.saved {
			if set.backends[address] == nil {
				back := &backend{Backend: saved.Backend, added: b.now, removedBy: set.removedBy[address]}
				back.Drain, set.backends[address] = false, back
			}
		}
	}
}

// connections counts those of the current worker.
func (b *balancer) connections(be *backend) int {
	if be.Drain && (b.now.Sub(be.drained) >= connectionTime || !be.drained.After(b.started)) {
		return 0
	}
	return 1
}
