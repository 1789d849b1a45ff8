package bus

import "github.com/lbreg/lbreg/event"

// Types of wake-up. A wake-up tells a function where to look. It replaces an
// earlier one for the same place, and is not logged.
const (
	WakeBalancer  = "dev.lbreg.wake.balancer"  // BalancerWake
	WakeRegistrar = "dev.lbreg.wake.registrar" // RegistrarWake
	WakeNode      = "dev.lbreg.wake.node"      // NodeWake
)

// BalancerWake asks for one balancer to be reconciled.
type BalancerWake struct {
	Balancer string `json:"balancer"`
	// Registrars is all that name the balancer, or still have backends there.
	Registrars []string `json:"registrars"`
}

// RegistrarWake asks for the status of the registrar named in the subject to be brought up to date.
type RegistrarWake struct {
	// Balancers is all that it names, or still has a ledger for.
	Balancers []string `json:"balancers,omitempty"`
}

// NodeWake asks for the NodeClean named in the subject to be brought up to date.
type NodeWake struct {
	// Deleted is the Node as it last was, if it has just been deleted.
	Deleted *event.Node `json:"deleted,omitempty"`
	// RegistrarsVersion and LedgersVersion are resourceVersions. Lists that are at
	// least this new show whatever caused the wake-up.
	RegistrarsVersion string `json:"registrarsVersion,omitempty"`
	LedgersVersion    string `json:"ledgersVersion,omitempty"`
}
