// Command webhook posts a line to a chat's incoming webhook for each write to a balancer.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/plugin"
)

func main() {
	plugin.Main("webhook", func(p *plugin.Plugin) error {
		var w webhook
		if err := p.UnmarshalConfig(&w); err != nil {
			return err
		}
		if u, err := url.Parse(w.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("set LBREG_PLUGIN_CONFIG to {url: https://...}")
		}
		return p.Register(&w)
	})
}

type webhook struct {
	// URL is usually a secret, so no error shows it.
	URL string `json:"url"`

	pause pause
}

// message has the text that Slack and Mattermost show, and the event for programs.
type message struct {
	Text  string      `json:"text"`
	Event event.Event `json:"event"`
}

// plain keeps a balancer's messages from becoming links or mentions.
var plain = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// client follows no redirect, which would turn the POST into a GET that succeeds and delivers nothing.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (*webhook) EventTypes() []string { return []string{event.WriteConfirmed, event.WriteFailed} }

func (w *webhook) Handle(ctx context.Context, e event.Event) error {
	if left := w.pause.left(); left > 0 {
		return event.Again(left)
	}
	outcome, err := event.DataOf[event.Outcome](e)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s, set %s: %s", outcome.Registrar, outcome.Set, outcome.Summary)
	if outcome.Failure != nil {
		text += " failed: " + outcome.Failure.Error()
	}
	body, err := json.Marshal(message{Text: plain.Replace(text), Event: e})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", e.ID()) // an event may come twice
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("post to the webhook: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable {
		w.pause.start(response.Header.Get("Retry-After"))
		if left := w.pause.left(); left > 0 {
			return event.Again(left)
		}
	}
	switch {
	case response.StatusCode == http.StatusBadRequest:
		return fmt.Errorf("%w: the webhook answered %s", event.ErrMalformed, response.Status)
	case response.StatusCode/100 != 2:
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
