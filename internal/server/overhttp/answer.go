// Package overhttp carries the contract of [event.Handler] over HTTP, so that
// a function can run as a Knative Service. A [Dispatcher] is the calling end,
// and a [Server] the answering one.
//
//	nil                 204
//	event.Again         429 with Retry-After
//	event.ErrMalformed  400, or 413
//	any other error     500; every other status is retried too
package overhttp

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
)

const (
	// exactDelayHeader is a Go duration. Retry-After counts whole seconds, and most of our waits are shorter.
	exactDelayHeader = "Lbreg-Retry-After"
	// functionHeader names the function that the caller means, since two of them take the same events.
	// In a response, it shows that the function answered, and not a proxy.
	functionHeader = "Lbreg-Function"

	// maxEvent is NATS's default limit on a message.
	maxEvent  = 1 << 20
	maxReason = 2048
)

// answer turns a handler's result into a response.
func answer(w http.ResponseWriter, err error) {
	again, isAgain := errors.AsType[event.AgainError](err)
	switch {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, event.ErrMalformed):
		http.Error(w, text.Truncate(err.Error(), maxReason), http.StatusBadRequest)
	case isAgain:
		delay := max(again.After, 0)
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(delay.Seconds()))))
		w.Header().Set(exactDelayHeader, strings.Replace(delay.String(), "µ", "u", 1))
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		http.Error(w, text.Truncate(err.Error(), maxReason), http.StatusInternalServerError)
	}
}

// result turns a response back into a handler's result.
func result(function bus.Function, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReason))
	failure := fmt.Errorf("the function answered %s: %s", response.Status, text.Clean(strings.TrimSpace(string(body))))
	code := response.StatusCode
	done, malformed := code/100 == 2, code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge
	// A plugin can be any HTTP server, so only lbreg's own functions must identify themselves.
	fromProxy := slices.Contains(bus.Functions, function) && response.Header.Get(functionHeader) != string(function)
	switch {
	case fromProxy && (done || malformed):
		return fmt.Errorf("something other than %s answered %s: check its URL and any proxy", function, response.Status)
	case done:
		return nil
	case malformed:
		return fmt.Errorf("%w: %w", event.ErrMalformed, failure)
	case code != http.StatusTooManyRequests:
		return failure
	}
	if delay, err := time.ParseDuration(response.Header.Get(exactDelayHeader)); err == nil {
		return event.Again(delay)
	}
	// A proxy's Retry-After is capped, so that it cannot delay a drain for long.
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil && seconds > 0 {
		return event.Again(min(time.Duration(seconds)*time.Second, backoff.Cap))
	}
	return failure
}
