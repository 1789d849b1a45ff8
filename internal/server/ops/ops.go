// Package ops serves health, settings, metrics and profiles over HTTP.
package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"
)

// checkTimeout keeps an answer within the timeout of the shipped probes.
const checkTimeout = 2 * time.Second

// Check is one named reason for a probe to fail.
type Check struct {
	Name string
	Run  func(context.Context) error
}

// Ping passes whenever the process answers.
var Ping = Check{"ping", func(context.Context) error { return nil }}

// Endpoints are the health, settings and metrics of a process.
type Endpoints struct {
	// Live holds only checks that a restart would fix.
	Live, Ready []Check
	// Settings is the page /configz, with no secret in it.
	Settings json.RawMessage
	// Metrics is nil in a process that is not scraped.
	Metrics http.Handler
	Log     *slog.Logger
}

// Handler serves /healthz, /readyz, /configz and /metrics.
func (e Endpoints) Handler() *http.ServeMux {
	mux := http.NewServeMux()
	for path, checks := range map[string][]Check{"/healthz": e.Live, "/readyz": e.Ready} {
		mux.Handle("GET "+path, e.probe(checks...))
		for _, check := range checks {
			mux.Handle("GET "+path+"/"+check.Name, e.probe(check))
		}
	}
	if e.Metrics != nil {
		mux.Handle("GET /metrics", e.Metrics)
	}
	mux.HandleFunc("GET /configz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "%s\n", e.Settings)
	})
	return mux
}

// probe answers as the API server's own probes do. Anyone may ask, so reasons go to the log.
func (e Endpoints) probe(checks ...Check) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
		defer cancel()
		var report strings.Builder
		passed := true
		for _, check := range checks {
			if slices.Contains(r.URL.Query()["exclude"], check.Name) {
				fmt.Fprintf(&report, "[+]%s excluded\n", check.Name)
			} else if err := check.Run(ctx); err != nil {
				passed = false
				fmt.Fprintf(&report, "[-]%s failed: the log has the reason\n", check.Name)
				e.Log.InfoContext(ctx, "a health check failed", "path", r.URL.Path, "check", check.Name, "error", err)
			} else {
				fmt.Fprintf(&report, "[+]%s ok\n", check.Name)
			}
		}
		switch {
		case !passed:
			http.Error(w, report.String()+"failed", http.StatusServiceUnavailable)
		case r.URL.Query().Has("verbose"):
			fmt.Fprintln(w, report.String()+"ok")
		default:
			fmt.Fprint(w, "ok")
		}
	}
}

// Profiles serves /debug/pprof. A heap holds keys, so it belongs on loopback only.
func Profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
