package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ops"
	"github.com/lbreg/lbreg/internal/overhttp"
)

// Serve runs one function behind HTTP on $PORT, until ctx ends.
//
// It waits for neither NATS nor the API server: Knative fails a revision that
// does not start. But it listens last, since an open port counts as started.
func Serve(ctx context.Context, function bus.Function, settings Settings, client *kube.Client, log *slog.Logger) error {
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
	}
	stopProfiles, err := serveProfiles(ctx, settings, log)
	if err != nil {
		return err
	}
	defer stopProfiles()

	mux := http.NewServeMux()
	mux.Handle("POST /{$}", overhttp.Server{
		Function: function, Handler: functions(settings, client, b, log)[function],
		Caller: overhttp.NewCaller(client, settings.Caller), Log: log.With("component", function),
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })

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
