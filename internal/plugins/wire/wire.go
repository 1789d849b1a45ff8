// Package wire is the messages between lbreg and a plugin. docs/plugins.md describes them.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/lbreg/lbreg/provider"
)

// Protocol changes when one side would misread the other. Adding a field does not change it.
const Protocol = 1

// Operation is what a plugin is asked. It is the last token of the subject.
type Operation string

// The operations, each with its params and its result.
const (
	Read         Operation = "read"          // []string, State
	Write        Operation = "write"         // provider.Write, provider.Receipt
	Progress     Operation = "progress"      // string, provider.Progress
	Weigh        Operation = "weigh"         // []hook.Backend, []int
	AllowRemoval Operation = "allow-removal" // []hook.Removal, []hook.Verdict
	AllowWrite   Operation = "allow-write"   // []hook.Write, []hook.Verdict
)

// The range of a weight from a hook, which is that of spec.weight.
const (
	MinWeight = 1
	MaxWeight = 100
)

// Request is one call.
type Request struct {
	Protocol int `json:"protocol"`
	// The caller waits for TimeoutMillis from Sent, by its own clock.
	Sent          time.Time `json:"sent"`
	TimeoutMillis int64     `json:"timeoutMillis"`
	Subject
	Params json.RawMessage `json:"params"`
}

// Subject is whom a call is for.
type Subject struct {
	Registrar string          `json:"registrar,omitempty"`
	Balancer  string          `json:"balancer,omitempty"`
	Config    json.RawMessage `json:"config,omitempty"`
	DryRun    bool            `json:"dryRun,omitempty"`
}

// Reply has a result or an error.
type Reply[R any] struct {
	Protocol int             `json:"protocol"`
	Result   *R              `json:"result,omitempty"`
	Error    *provider.Error `json:"error,omitempty"`
}

// State is a [provider.State] that leaves nothing to be inferred from an
// absence: each set that was asked for is in Sets or in Missing.
type State struct {
	provider.State
	Sets    []Set    `json:"sets"`
	Missing []string `json:"missing,omitempty"`
}

// Set must list its backends, even if there are none.
type Set struct {
	provider.Set
	Backends []provider.Backend `json:"backends"`
}

// Info is what one replica of a plugin says of itself. Later protocols keep its name.
type Info struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Offers has Provider, Events, Leader, and the types of hook.
	Offers     []string `json:"offers"`
	EventTypes []string `json:"eventTypes,omitempty"`
}

// Subscription is the params of a plugin's request for a consumer of its own.
type Subscription struct {
	EventTypes []string `json:"eventTypes"`
	// Since is where a consumer starts, if there is none yet.
	Since time.Time `json:"since"`
}

var name = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$`)

// CheckName says what is wrong with a plugin's name, which becomes part of subjects.
func CheckName(plugin string) error {
	if !name.MatchString(plugin) {
		return fmt.Errorf("%.60q cannot be a plugin's name: give up to 40 lower-case letters, digits and -", plugin)
	}
	return nil
}

// Ask encodes a request that ends when ctx does.
func Ask[P any](ctx context.Context, subject Subject, params P) ([]byte, error) {
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	return json.Marshal(Request{
		Protocol: Protocol, Sent: time.Now().UTC(), TimeoutMillis: time.Until(deadline).Milliseconds(),
		Subject: subject, Params: encoded,
	})
}

// Answer encodes a reply.
func Answer[R any](result R, err error) []byte {
	reply := Reply[R]{Protocol: Protocol, Result: &result}
	if err != nil {
		reply.Result, reply.Error = nil, &provider.Error{Code: provider.CodeOf(err), Message: err.Error()}
		if known, ok := errors.AsType[*provider.Error](err); ok && err.Error() == known.Error() {
			reply.Error = known
		}
	}
	encoded, _ := json.Marshal(reply) // every result marshals
	return encoded
}

// Decode checks the protocol before it looks at the rest, which another protocol may lay out differently.
func Decode[M any](data []byte) (message M, err error) {
	var header struct{ Protocol int }
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return message, fmt.Errorf("its message is no JSON object: %w", err)
	case header.Protocol == 0:
		return message, errors.New("its message names no protocol")
	case header.Protocol != Protocol:
		return message, fmt.Errorf("it speaks protocol %d, and this side speaks %d: "+
			"build the plugin against the version of lbreg that runs", header.Protocol, Protocol)
	}
	if err := json.Unmarshal(data, &message); err != nil {
		return message, fmt.Errorf("its message is malformed: %w", err)
	}
	return message, nil
}

// Result decodes a reply. If that holds an error, it is a [*provider.Error].
func Result[R any](data []byte) (result R, err error) {
	reply, err := Decode[Reply[R]](data)
	switch {
	case err != nil:
		return result, err
	case reply.Error != nil:
		return result, reply.Error
	case reply.Result == nil:
		return result, errors.New("its reply has neither a result nor an error")
	}
	return *reply.Result, nil
}
