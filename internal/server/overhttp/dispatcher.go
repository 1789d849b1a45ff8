package overhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/text"
)

// client uses no proxy and follows no redirect, so the token goes only where it was meant to.
var client = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Dispatcher is a handler that posts each event to a function somewhere else.
type Dispatcher struct {
	Function bus.Function
	URL      string
	// TokenFile holds a ServiceAccount token for [Audience] or [PluginAudience]. The kubelet rotates it.
	TokenFile string
}

// Handle implements [event.Handler].
func (d Dispatcher) Handle(ctx context.Context, e event.Event) error {
	token, err := d.Token()
	if err != nil {
		return err
	}
	body, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("%w: %w", event.ErrMalformed, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", cloudevents.ApplicationCloudEventsJSON)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(functionHeader, string(d.Function))
	if trace := text.Clean(event.TraceParent(e)); trace != "" {
		request.Header.Set("Traceparent", trace)
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return result(d.Function, response)
}

// Timeout is longer than the function's own, so that its answer arrives.
func (Dispatcher) Timeout() time.Duration { return bus.DispatchTimeout }

// Token reads the token as it is now.
func (d Dispatcher) Token() (string, error) {
	token, err := os.ReadFile(d.TokenFile)
	if err != nil {
		return "", fmt.Errorf("read the dispatcher's token: %w", err)
	}
	return strings.TrimSpace(string(token)), nil
}
