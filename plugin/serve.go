package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/client-go/kubernetes"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/server/ops"
	"github.com/lbreg/lbreg/internal/server/overhttp"
)

// info is what the plugin replies to "lbreg plugins".
func (p *Plugin) info() []byte {
	info := wire.Info{Name: p.name, Offers: p.offers}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = build.Main.Version
	}
	if p.handler != nil {
		info.EventTypes = p.handler.EventTypes()
	}
	return wire.Answer(info, nil)
}

// serveNATS answers calls and pulls events. Stop lets what is running finish.
func (p *Plugin) serveNATS(ctx context.Context) (stop func(), err error) {
	url := cmp.Or(p.settings.NatsUrl, nats.DefaultURL)
	options := append(p.settings.NatsOptions(url), nats.Name(string(bus.PluginFunction(p.name))),
		nats.ConnectHandler(func(*nats.Conn) { p.Log.InfoContext(ctx, "connected to NATS") }))
	b, err := bus.Connect(url, p.Log, options...)
	if err != nil {
		return nil, err
	}
	if err := b.Connected(); err != nil {
		p.Log.WarnContext(ctx, "waiting for NATS: check LBREG_NATS_URL and its credentials", "error", err)
	}
	stopCalls, err := b.ServePlugin(p.name, func(operation string, request []byte) []byte {
		return p.answer(context.WithoutCancel(ctx), operation, request)
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	stopRollCall, err := b.AnswerRollCall(p.info())
	if err != nil {
		b.Close()
		return nil, err
	}

	pulling, stopPulling := context.WithCancel(ctx)
	var puller sync.WaitGroup
	if p.handler != nil {
		subscription := wire.Subscription{EventTypes: p.handler.EventTypes(), Since: time.Now()}
		puller.Go(func() {
			b.ConsumeLog(pulling, p.name, p.handler, func(ctx context.Context) error {
				return p.subscribe(ctx, b, subscription)
			})
		})
	}
	return func() { stopPulling(); stopRollCall(); stopCalls(); puller.Wait(); b.Close() }, nil
}

func (p *Plugin) subscribe(ctx context.Context, b *bus.Bus, subscription wire.Subscription) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := wire.Ask(ctx, wire.Subject{}, subscription)
	if err != nil {
		return err
	}
	reply, err := b.RequestSubscription(ctx, p.name, request)
	if err == nil {
		_, err = wire.Result[struct{}](reply)
	}
	if err != nil {
		return fmt.Errorf("ask lbreg's bridge for a consumer: %w", err)
	}
	return nil
}

// serveHTTP takes events from lbreg's dispatcher on $PORT, and needs no NATS.
func (p *Plugin) serveHTTP(ctx context.Context) (stop func(), err error) {
	if p.handler == nil || len(p.offers) > 1 {
		return nil, errors.New("only a plain event handler can be served over HTTP: unset LBREG_PLUGIN_HTTP")
	}
	client, err := p.cluster()
	if err != nil {
		return nil, err
	}
	caller := overhttp.NewCaller(client, p.settings.Caller)
	caller.Audience = overhttp.PluginAudience
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", overhttp.Server{
		Function: bus.PluginFunction(p.name), Handler: p.handler, Caller: caller, Log: p.Log,
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(p.info())
	})
	if stop, err = ops.Listen(ctx, ":"+cmp.Or(os.Getenv("PORT"), "8080"), mux, bus.DispatchTimeout, p.Log); err != nil {
		return nil, fmt.Errorf("set PORT to a free port: %w", err)
	}
	return stop, nil
}

func (p *Plugin) cluster() (kubernetes.Interface, error) {
	config, err := p.ClusterConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
