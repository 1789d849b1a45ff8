package reconcile

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

func TestHooksLeaveTimeForOtherRegistrars(t *testing.T) {
	spec := v1alpha1.LBRegistrarSpec{
		LoadBalancerID: "lb", BackendSetName: "web", Port: 80,
		Hooks: []v1alpha1.Hook{{Name: "slow", Type: v1alpha1.WriteHook, TimeoutSeconds: 4}},
	}
	addresses := []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}}
	cluster := &snapshot.Snapshot{Nodes: []*event.Node{{Name: "a", UID: "a", Ready: true, Addresses: addresses}}}
	now := time.Now().Truncate(time.Microsecond)
	for left, wantAsked := range map[time.Duration]bool{bus.HandlerTimeout: true, bus.HandlerTimeout / 2: false} {
		asked := false
		s := &balancerSync{Function: &Function{Now: func() time.Time { return now }}, balancer: "lb", cluster: cluster}
		s.Plugins.Connect = func() (plugins.Caller, error) { asked = true; return nil, errors.New("it is away") }
		r := &registrar{LBRegistrar: &v1alpha1.LBRegistrar{Spec: spec}, record: v1alpha1.BalancerRecord{ID: "lb"}}
		ctx, cancel := context.WithTimeout(t.Context(), left)
		defer cancel()

		d := s.plan(ctx, &reading{registrar: r, observed: provider.State{Sets: []provider.Set{{Name: "web"}}}})
		if d != nil || asked != wantAsked || s.againAt.Equal(now) == wantAsked {
			t.Errorf("with %s left: asked %t, decided %v, next sync at %s", left, asked, d, s.againAt)
		}
		if r.lastAttempt().Equal(now) != wantAsked {
			t.Errorf("with %s left: its last attempt was at %s", left, r.lastAttempt())
		}
	}
}
