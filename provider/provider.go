// Package provider is the boundary between lbreg and a load balancer.
//
// A provider reports and edits backends. What belongs in a set, who owns it,
// when to drain and when to retry are all decided on the other side.
package provider

import (
	"context"
	"net/netip"
	"time"
)

// Balancer is one load balancer, reached with one registrar's credentials.
//
// Its methods are safe for concurrent use, stop when their context ends, and
// never retry or wait. Failures whose meaning is known are an [*Error].
type Balancer interface {
	// Read returns the named sets as they are now. A set that the balancer
	// does not have is left out. A partial answer is an error.
	Read(ctx context.Context, sets []string) (State, error)

	// Write submits changes to one set, and leaves every other backend and
	// setting as it is. Repeating a write is harmless. One that fails may have
	// been applied in part, but removes nothing unless the rest succeeded.
	Write(ctx context.Context, w Write) (Receipt, error)

	// Progress reports on the work that a Receipt named.
	Progress(ctx context.Context, workID string) (Progress, error)
}

// State is what a read of the balancer showed.
type State struct {
	Sets []Set `json:"sets,omitempty"`
	// Busy means that a write, anyone's, has been accepted and has not finished.
	Busy bool `json:"busy,omitempty"`
	// Limit is how many backends the balancer takes over all its sets; 0 is no limit.
	Limit int `json:"limit,omitempty"`
	// Total is how many it holds, counting the sets that were not asked for.
	Total int `json:"total,omitempty"`
}

// Set is a named group of backends.
type Set struct {
	Name string `json:"name"`
	// Version changes when the set's backends are edited, but not with their
	// health. It is empty where the balancer has no preconditions.
	Version string `json:"version,omitempty"`
	// Family is empty if the set takes both.
	Family Family `json:"family,omitempty"`
	// Limit is how many backends the set takes; 0 is no limit.
	Limit int `json:"limit,omitempty"`
	// HealthCheckPort is 0 unless the check is pinned to one port.
	HealthCheckPort uint16 `json:"healthCheckPort,omitempty"`
	// WantsInstanceID means that new backends should carry an InstanceID.
	WantsInstanceID bool      `json:"wantsInstanceID,omitempty"`
	Backends        []Backend `json:"backends,omitempty"`
}

// Family is an IP address family.
type Family string

// The address families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// Backend is one destination of a set's traffic.
type Backend struct {
	// Name is the balancer's own name for the backend. It is empty in one that
	// is being added.
	Name string `json:"name,omitempty"`
	// Address is the zero value if the balancer names a machine and no address.
	Address netip.Addr `json:"address,omitzero"`
	Port    uint16     `json:"port"`
	// InstanceID is the cloud's id of the machine, where the backend carries one.
	InstanceID string `json:"instanceID,omitempty"`
	Weight     int    `json:"weight"`
	// Drain means no new connections, while open ones go on.
	Drain bool `json:"drain,omitempty"`

	// The rest is reported by Read and ignored by Write.

	// Standby means that someone set the backend offline, or as a backup.
	Standby bool `json:"standby,omitempty"`
	// Offline means that it takes no new connections, whatever Drain says.
	Offline bool `json:"offline,omitempty"`
	// Incomplete means that adding it was cut short. An update finishes the job.
	Incomplete bool   `json:"incomplete,omitempty"`
	Health     Health `json:"health,omitempty"`
	// Connections is how many are open, or nil if the balancer does not say.
	Connections *int `json:"connections,omitempty"`
}

// Health is the verdict of the balancer's own check.
type Health string

// The verdicts.
const (
	// Unchecked means that the balancer does not check this backend at all.
	Unchecked Health = ""
	Healthy   Health = "Healthy"
	Unhealthy Health = "Unhealthy"
	// HealthUnknown means that there is no verdict yet, or it could not be read.
	HealthUnknown Health = "Unknown"
)

// Write is a change to the backends of one set.
type Write struct {
	Set string `json:"set"`
	// Version is the set's as it was read. If it has moved on, the write fails
	// with [Conflict].
	Version string `json:"version,omitempty"`
	// Token is the same each time that this write is sent, and in no other.
	Token string `json:"token"`

	Add []Backend `json:"add,omitempty"`
	// Update sets the Weight, Drain and any InstanceID of backends found by Name.
	Update []Backend `json:"update,omitempty"`
	// Remove deletes backends found by Name, cutting what connections they
	// have. One that is absent already is no error.
	Remove []Backend `json:"remove,omitempty"`
}

// Receipt is the balancer's answer to a write that it accepted.
type Receipt struct {
	// WorkID is empty if the write is already done.
	WorkID string `json:"workID,omitempty"`
	// RequestID is what the balancer's vendor would ask for.
	RequestID string `json:"requestID,omitempty"`
}

// Progress is how far an accepted write has come.
type Progress struct {
	Done bool `json:"done,omitempty"`
	// Failure is set if the write is done and did not succeed.
	Failure *Error `json:"failure,omitempty"`
	// Took is how long a finished write ran by the balancer's clock, if known.
	// It tells when the next one is worth asking about.
	Took time.Duration `json:"took,omitempty"`
}
