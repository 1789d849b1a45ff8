package plugins

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins/wire"
)

// ServeSubscriptions sets up a consumer for each plugin that asks for one.
func ServeSubscriptions(ctx context.Context, b *bus.Bus) (stop func(), err error) {
	return b.ServeSubscriptions(func(plugin string, request []byte) []byte {
		return wire.Answer(struct{}{}, subscribe(ctx, b, plugin, request))
	})
}

func subscribe(ctx context.Context, b *bus.Bus, plugin string, data []byte) error {
	if err := wire.CheckName(plugin); err != nil {
		return err
	}
	request, err := wire.Decode[wire.Request](data)
	if err != nil {
		return err
	}
	var wish wire.Subscription
	if err := json.Unmarshal(request.Params, &wish); err != nil {
		return fmt.Errorf("the params are malformed: %w", err)
	}
	return b.Subscribe(ctx, plugin, wish.EventTypes, wish.Since)
}

// Dispatch pulls for a plugin that is served at a URL, and hands its events to post, until ctx ends.
func Dispatch(ctx context.Context, b *bus.Bus, plugin, url string, post event.Handler) {
	since := time.Now()
	b.ConsumeLog(ctx, plugin, post, func(ctx context.Context) error {
		info, err := describe(ctx, url)
		if err != nil {
			return fmt.Errorf("ask %s which events it takes: %w", url, err)
		}
		if info.Name != plugin {
			return fmt.Errorf("%s serves the plugin %.60q: correct LBREG_PLUGIN_URLS", url, info.Name)
		}
		return b.Subscribe(ctx, plugin, info.EventTypes, since)
	})
}

// direct uses no proxy, like the requests that follow.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: bus.DispatchTimeout}

func describe(ctx context.Context, url string) (wire.Info, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return wire.Info{}, err
	}
	response, err := direct.Do(request)
	if err != nil {
		return wire.Info{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return wire.Info{}, fmt.Errorf("it answered %s", sanitize(response.Status))
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if err != nil {
		return wire.Info{}, err
	}
	return wire.Result[wire.Info](reply)
}
