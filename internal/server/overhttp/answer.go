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
	"strconv"
	"strings"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/text"
)

const (
	// exactDelayHeader is a Go duration. Retry-After counts whole seconds, and most of our waits are shorter.
	exactDelayHeader = "Lbreg-Retry-After"
	// functionHeader names the function that the caller means, since two of them take the same events.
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
func result(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReason))
	failure := fmt.Errorf("the function answered %s: %s", response.Status, text.Clean(strings.TrimSpace(string(body))))
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %w", event.ErrMalformed, failure)
	case code != http.StatusTooManyRequests:
		return failure
	}
	if delay, err := time.ParseDuration(response.Header.Get(exactDelayHeader)); err == nil {
		return event.Again(delay)
	}
	// A proxy's wish is not a deadline of ours, and must not hold up a drain.
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil && seconds > 0 {
		return event.Again(min(time.Duration(seconds)*time.Second, backoff.Cap))
	}
	return failure
}
