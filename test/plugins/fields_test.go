package plugins_test

import (
	"context"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/plugin"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// fixed is a provider that always reads the same, and passes on the writes that it gets.
type fixed struct {
	provider.Balancer
	state  provider.State
	writes chan provider.Write
}

func (f fixed) Open(context.Context, plugin.Call) (provider.Balancer, error) { return f, nil }
func (f fixed) Read(context.Context, []string) (provider.State, error)       { return f.state, nil }

func (f fixed) Write(_ context.Context, w provider.Write) (provider.Receipt, error) {
	f.writes <- w
	return provider.Receipt{WorkID: "1"}, nil
}

func TestOptionalFieldsCrossTheWire(t *testing.T) {
	f := fixed{writes: make(chan provider.Write, 1), state: provider.State{
		Started: time.Now(), OldWorkers: true,
		Capabilities: provider.Capabilities{
			TrustEmptyRead: true, RevertsOnReload: true, SetsOffline: true, PollInterval: time.Minute,
		},
		Sets: []provider.Set{{
			Name: "web", LimitHint: "hint", Protocol: "UDP", DefaultWeight: 5, CannotWrite: "write", CannotAdd: "add",
			Backends:    []provider.Backend{{Name: "a", Health: provider.Unhealthy, HealthDetail: "refused"}},
			Declared:    []provider.Backend{{Name: "b", Weight: 3}},
			HealthError: &provider.Error{Code: provider.Throttled, Message: "slow down"},
			Warnings:    []provider.Warning{{Reason: "Odd", Message: "look"}},
		}},
	}}
	url := natstest.New(t, "").ClientURL()
	t.Setenv("LBREG_NATS_URL", url)
	p := must(plugin.Init("fixed"))
	p.Log = slog.New(slog.DiscardHandler)
	check.NoError(t, p.Register(f))
	done := must(p.StartAsync(t.Context()))
	t.Cleanup(func() { check.NoError(t, <-done) })

	balancer := plugins.On(natstest.Bus(t, url)).Balancer(v1alpha1.Plugin{Name: "fixed"})
	var got provider.State
	check.Eventually(t, "the plugin", func() (err error) {
		got, err = balancer.Read(t.Context(), []string{"web"})
		return err
	})
	options := cmp.Options{
		cmpopts.EquateComparable(netip.Addr{}),
		cmpopts.IgnoreFields(provider.Error{}, "Message"), // lbreg adds the plugin's name
	}
	if diff := cmp.Diff(f.state, got, options); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}

	write := provider.Write{
		Set:    "web",
		Add:    []provider.Backend{{Address: loopback(1), Port: 80, Node: "n1", Health: provider.Unhealthy}},
		Update: []provider.Backend{{Name: "a", SetOffline: new(false)}},
	}
	must(balancer.Write(t.Context(), write))
	if diff := cmp.Diff(write, <-f.writes, options); diff != "" {
		t.Errorf("write (-want +got):\n%s", diff)
	}
}
