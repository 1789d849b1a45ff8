package event

import (
	"cmp"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// Types of event for what a balancer reports, each with the type of its data.
const (
	HealthChanged    = "dev.lbreg.health.changed"    // HealthReport
	BalancerReloaded = "dev.lbreg.balancer.reloaded" // Reload
	BalancerNamed    = "dev.lbreg.balancer.named"    // NameReport
)

// HealthReport lists the backends of one set whose health has changed.
type HealthReport struct {
	Target
	Changes []HealthChange `json:"changes"`
}

// HealthChange is a new result of the balancer's own check of one backend.
type HealthChange struct {
	Address string          `json:"address"`
	Node    string          `json:"node,omitempty"`
	Pod     string          `json:"pod,omitempty"`
	Health  provider.Health `json:"health"`
	// Detail is the balancer's own reason for Unhealthy.
	Detail string `json:"detail,omitempty"`
	// Flapping means that the health changes too often for each change to be logged. A summary follows every
	// few minutes, until one without Flapping says that it has settled.
	Flapping bool `json:"flapping,omitempty"`
	// Skipped counts the changes that this summary stands for.
	Skipped int `json:"skipped,omitempty"`
}

// Owner names the backend's pod, or else its node.
func (c HealthChange) Owner() string { return cmp.Or(c.Pod, c.Node) }

// Reload says that a balancer reloaded or restarted.
type Reload struct {
	Registrar string `json:"registrar"`
	Balancer  string `json:"balancer"`
	// Started is when that happened. The event's own time is when lbreg noticed.
	Started time.Time `json:"started"`
}

// NameReport has the balancer's own names for backends that joined one set, or for all of them after a reload.
type NameReport struct {
	Target
	Names []BackendName `json:"names"`
}

// BackendName is what a balancer calls a backend in its own logs. A later backend may get the same name.
type BackendName struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Node    string `json:"node,omitempty"`
	Pod     string `json:"pod,omitempty"`
}
