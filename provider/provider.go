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
	// Existing names all the balancer's sets, if one that was asked for is missing. It is only for messages.
	Existing []string `json:"existing,omitempty"`
	// Busy means that a write, anyone's, has been accepted and has not finished.
	Busy bool `json:"busy,omitempty"`
	// Limit is how many backends the balancer takes over all its sets; 0 is no limit.
	Limit int `json:"limit,omitempty"`
	// Total is how many it holds, counting the sets that were not asked for.
	Total int `json:"total,omitempty"`
	// Started is when the balancer last started or reloaded, by the caller's
	// clock. It is zero if that is unknown.
	Started time.Time `json:"started,omitzero"`
	// OldWorkers means that connections from before Started may still be open.
	// [Backend.Connections] does not count them.
	OldWorkers   bool         `json:"oldWorkers,omitempty"`
	Capabilities Capabilities `json:"capabilities,omitzero"`
}

// Capabilities says how a balancer behaves. The zero value suits any balancer.
type Capabilities struct {
	// TrustEmptyRead means that a set which reads as empty is empty. Otherwise
	// lbreg keeps its record of the set's backends, in case the read is faulty.
	TrustEmptyRead bool `json:"trustEmptyRead,omitempty"`
	// RevertsOnReload means that a reload can undo writes: backends that were
	// added go missing, and backends that were removed come back.
	RevertsOnReload bool `json:"revertsOnReload,omitempty"`
	// SetsOffline means that Write applies [Backend.SetOffline].
	SetsOffline bool `json:"setsOffline,omitempty"`
	// SetsCheckPort means that Read reports [Backend.CheckPort], and Write applies it.
	SetsCheckPort bool `json:"setsCheckPort,omitempty"`
	// PollInterval is how often to look for changes that lbreg did not make.
	// With 0, that waits for the next resync.
	PollInterval time.Duration `json:"pollInterval,omitempty"`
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
	// LimitHint tells a person how to raise Limit.
	LimitHint string `json:"limitHint,omitempty"`
	// Protocol is "TCP" or "UDP" if the set carries only that one.
	Protocol string `json:"protocol,omitempty"`
	// DefaultWeight is the weight that the balancer's configuration gives a new
	// backend, or 0 if it gives none.
	DefaultWeight int `json:"defaultWeight,omitempty"`
	// HealthCheckPort is 0 unless the check is pinned to one port.
	HealthCheckPort uint16 `json:"healthCheckPort,omitempty"`
	// WantsInstanceID means that new backends should carry an InstanceID.
	WantsInstanceID bool      `json:"wantsInstanceID,omitempty"`
	Backends        []Backend `json:"backends,omitempty"`
	// Declared has the backends that were removed, but that the balancer's
	// configuration still declares. Adding one needs no room within Limit, and
	// works in spite of CannotAdd.
	Declared []Backend `json:"declared,omitempty"`
	// SurvivesReload means that the set is known to keep backends through a reload, with no help from lbreg.
	SurvivesReload bool `json:"survivesReload,omitempty"`

	// CannotWrite says why no write to the set can work, and the fix.
	CannotWrite string `json:"cannotWrite,omitempty"`
	// CannotAdd says why no backend can be added to the set, and the fix.
	CannotAdd string `json:"cannotAdd,omitempty"`
	// HealthError is why the health of the backends could not be read.
	HealthError *Error `json:"healthError,omitempty"`
	// Warnings are shown in the registrar's status.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Warning is something about a set that a person should know. It must not
// change from one read to the next unless the set has.
type Warning struct {
	// Reason is the cause in one CamelCase word.
	Reason string `json:"reason"`
	// Message is the cause and the fix, in one line.
	Message string `json:"message"`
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
	// CheckPort is where its health is checked. It is 0 if that is Port.
	CheckPort uint16 `json:"checkPort,omitempty"`

	// SetOffline, in an update, stops all new connections or allows them again.
	// Unlike Drain, it also stops those of sticky clients. Nil changes nothing.
	SetOffline *bool `json:"setOffline,omitempty"`
	// Node, in an addition, names the Kubernetes node behind the address.
	Node string `json:"node,omitempty"`
	// Pod, in an addition, is namespace/name if the address is a pod's. Node is then where the pod runs.
	Pod string `json:"pod,omitempty"`

	// The rest is reported by Read. In an addition, Health is the last that is
	// known of the backend. Write ignores the others.

	// Standby means that someone set the backend offline, or as a backup.
	Standby bool `json:"standby,omitempty"`
	// Offline means that it takes no new connections, whatever Drain says.
	Offline bool `json:"offline,omitempty"`
	// Incomplete means that adding it was cut short. An update finishes the job.
	Incomplete bool   `json:"incomplete,omitempty"`
	Health     Health `json:"health,omitempty"`
	// HealthDetail is the balancer's own reason for Unhealthy.
	HealthDetail string `json:"healthDetail,omitempty"`
	// Connections is how many are open. A drain ends early when it is 0. It is
	// nil if the balancer does not say, or if sticky clients may still return.
	Connections *int `json:"connections,omitempty"`
}

// Health is the result of the balancer's own check.
type Health string

// The results of a check.
const (
	// Unchecked means that the balancer does not check this backend at all.
	Unchecked Health = ""
	Healthy   Health = "Healthy"
	Unhealthy Health = "Unhealthy"
	// HealthUnknown means that there is no result yet, or it could not be read.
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
