package event

// BalancerWake asks for one balancer to be reconciled.
type BalancerWake struct {
	Balancer string `json:"balancer"`
	// Registrars is all that name the balancer, or still have backends there.
	Registrars []string `json:"registrars"`
}

// NodeWake asks for the NodeClean named in the subject to be brought up to date.
type NodeWake struct {
	// Deleted is the Node as it last was, if it has just been deleted.
	Deleted *Node `json:"deleted,omitempty"`
	// RegistrarsVersion is a resourceVersion. A list of the registrars that is at
	// least this new shows whatever caused the wake-up.
	RegistrarsVersion string `json:"registrarsVersion,omitempty"`
}

// DeadLetter is a message that a function can never handle.
type DeadLetter struct {
	Function string `json:"function"`
	// Subject is the NATS subject that it came on.
	Subject string `json:"subject"`
	Error   string `json:"error"`
	// Message is its bytes, which need not be an event at all.
	Message []byte `json:"message"`
	// Truncated means that Message is only the start.
	Truncated bool `json:"truncated,omitempty"`
}
