package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/metrics"
	"github.com/lbreg/lbreg/internal/server/ops"
	"github.com/lbreg/lbreg/internal/server/overhttp"
)

// Serve runs one function behind HTTP on $PORT, until ctx ends.
//
// It waits for neither NATS nor the API server: Knative fails a revision that
// does not start. But it listens last, since an open port counts as started.
func Serve(ctx context.Context, function bus.Function, settings Settings, client *kube.Client, log *slog.Logger) error {
	// Nothing scrapes a process that scales to zero: the leading bridge has its metrics.
	calls := metrics.New("", settings.Resync).Handlers
	endpoints := ops.Endpoints{
		Live:     []ops.Check{ops.Ping, {Name: "workers", Run: calls.Check}},
		Ready:    []ops.Check{{Name: "kubernetes", Run: client.CheckInstalled}},
		Settings: settings.configz(""), Log: log,
	}
	var b *bus.Bus
	if function != bus.NodeEvents {
		if settings.NatsUrl == "" {
			return fmt.Errorf("%s reads the snapshot from the bridge's NATS server: set LBREG_NATS_URL", function)
		}
		var err error
		if b, err = bus.Connect(settings.NatsUrl, log, settings.NatsOptions(settings.NatsUrl)...); err != nil {
			return err
		}
		defer b.Close()
		endpoints.Live = append(endpoints.Live, ops.Check{Name: "nats", Run: b.CheckOpen})
		endpoints.Ready = append(endpoints.Ready, ops.Check{Name: "nats", Run: b.Check})
	}
	stopProfiles, err := serveProfiles(ctx, settings, log)
	if err != nil {
		return err
	}
	defer stopProfiles()

	mux := endpoints.Handler()
	mux.Handle("POST /{$}", overhttp.Server{
		Function: function, Handler: calls.Watch(function, functions(settings, client, b, log)[function]),
		Caller: overhttp.NewCaller(client, settings.Caller), Log: log.With("component", function),
	})

	address := ":" + cmp.Or(os.Getenv("PORT"), "8080")
	stop, err := ops.Listen(ctx, address, mux, bus.DispatchTimeout, log)
	if err != nil {
		return fmt.Errorf("set PORT to a free port: %w", err)
	}
	defer stop()
	log.InfoContext(ctx, "serving", "function", function, "address", address, "caller", settings.Caller)
	<-ctx.Done()
	return nil
}
