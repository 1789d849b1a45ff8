// Package plugins calls plugins, and validates every answer.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

// maxMessage bounds what a plugin's words add to a status.
const maxMessage = 512

// Caller sends one request to a plugin, and returns its reply. [*bus.Bus] implements it.
type Caller interface {
	CallPlugin(ctx context.Context, plugin, operation string, request []byte) ([]byte, error)
}

// Client calls plugins over NATS.
type Client struct {
	// Connect returns the bus, or why there is none.
	Connect func() (Caller, error)
	// DryRun tells hooks that no write will follow, whatever the spec says.
	DryRun bool
}

// On returns a client that uses the given bus.
func On(b *bus.Bus) Client { return Client{Connect: func() (Caller, error) { return b, nil }} }

// peer is one plugin, as one registrar calls it.
type peer struct {
	Client
	name    string
	subject wire.Subject
}

func (c Client) peer(name string, config *runtime.RawExtension, subject wire.Subject) peer {
	if config != nil {
		subject.Config = config.Raw
	}
	return peer{c, name, subject}
}

// call makes one request. Its error is a [*provider.Error] that names the plugin.
func call[R, P any](
	ctx context.Context, p peer, operation wire.Operation, timeout time.Duration, params P,
) (result R, err error) {
	if err := wire.CheckName(p.name); err != nil {
		return result, &provider.Error{Code: provider.Misconfigured, Message: err.Error()}
	}
	b, err := p.Connect()
	if err != nil {
		return result, p.failure("could not be asked, because NATS is unavailable: %s",
			strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := wire.Ask(ctx, p.subject, params)
	if err != nil {
		return result, p.failure("could not be asked: %v", err)
	}
	reply, err := b.CallPlugin(ctx, p.name, string(operation), request)
	switch {
	case errors.Is(err, bus.ErrNobody):
		return result, p.failure("is not running: start it, or correct its name " +
			"(lbreg plugins lists those that answer)")
	case errors.Is(err, context.DeadlineExceeded):
		return result, p.failure("did not answer within %s: look at its log", timeout)
	case err != nil:
		return result, p.failure("could not be asked: %v", err)
	}

	result, err = wire.Result[R](reply)
	if reported, ok := errors.AsType[*provider.Error](err); ok {
		return result, p.relay(reported)
	}
	if err != nil {
		return result, p.invalidAnswer(err)
	}
	return result, nil
}

// failure is of the one code that promises nothing about a write.
func (p peer) failure(format string, args ...any) *provider.Error {
	return &provider.Error{
		Code:    provider.Unavailable,
		Message: fmt.Sprintf("the plugin %s %s", p.name, sanitize(fmt.Sprintf(format, args...))),
	}
}

func (p peer) invalidAnswer(err error) *provider.Error {
	return p.failure("gave an answer that cannot be used: %v", err)
}

var codes = []provider.Code{
	provider.Conflict, provider.Refused, provider.NotFound, provider.Unauthenticated, provider.Misconfigured,
	provider.Throttled, provider.Failed,
}

// relay passes on an error of the plugin's own.
func (p peer) relay(reported *provider.Error) *provider.Error {
	err := p.failure("says: %s", reported.Message)
	err.RequestID = sanitize(reported.RequestID)
	if slices.Contains(codes, reported.Code) {
		err.Code = reported.Code
	}
	return err
}

func sanitize(s string) string { return text.Truncate(text.Clean(s), maxMessage) }
