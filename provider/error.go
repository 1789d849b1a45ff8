package provider

import "errors"

// Code says what a failure means for the caller.
type Code string

// A write that fails with any code but [Unavailable] will not take effect later.
const (
	// Conflict means that the set changed since it was read, or the balancer is busy.
	Conflict Code = "Conflict"
	// Refused means that the balancer does not take what the write holds.
	Refused Code = "Refused"
	// NotFound means missing or hidden from these credentials. It never proves a deletion.
	NotFound Code = "NotFound"
	// Unauthenticated means that the credentials are unusable or were turned down.
	Unauthenticated Code = "Unauthenticated"
	// Misconfigured means that a name or setting cannot work until a person changes it.
	Misconfigured Code = "Misconfigured"
	// Throttled means too many calls.
	Throttled Code = "Throttled"
	// Failed means that the balancer tried, and gave up for a reason of its own.
	Failed Code = "Failed"
	// Unavailable means that there was no clear answer, so a write may yet land.
	Unavailable Code = "Unavailable"
)

// Error is a failure of a known kind. Its message is shown to users, so it is
// one line, gives the fix where there is one, and holds no secret.
type Error struct {
	Code      Code   `json:"code"`
	Message   string `json:"message"`
	RequestID string `json:"requestID,omitempty"`
}

func (e *Error) Error() string {
	if e.RequestID == "" {
		return e.Message
	}
	return e.Message + " (request " + e.RequestID + ")"
}

// CodeOf returns the code of the [*Error] in err's chain, or [Unavailable].
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Unavailable
}
