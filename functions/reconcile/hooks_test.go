package reconcile

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

func TestHooksLeaveTimeForSiblings(t *testing.T) {
	r := &v1alpha1.LBRegistrar{Spec: v1alpha1.LBRegistrarSpec{
		LoadBalancerID: "lb", BackendSetName: "web", Port: 80, Hooks: []v1alpha1.Hook{{Name: "slow", Type: v1alpha1.WriteHook, TimeoutSeconds: 4}},
	}}
	cluster := &snapshot.Snapshot{Nodes: []*event.Node{{Name: "a", UID: "a", Ready: true, Addresses: []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}}}}}
	for left, wantAsked := range map[time.Duration]bool{bus.HandlerTimeout: true, bus.HandlerTimeout / 2: false} {
		asked, p := false, &pass{Function: &Function{Now: time.Now}, balancer: "lb"}
		p.Plugins.Connect = func() (*bus.Bus, error) { asked = true; return nil, errors.New("it is away") }
		in := plan.NewInput(time.Now(), cluster, "lb", r, nil)
		in.Observed.Sets = []provider.Set{{Name: "web"}}
		ctx, cancel := context.WithTimeout(t.Context(), left)
		defer cancel()

		turn := newTurn(p, r)
		next, final := turn.consult(ctx, in)
		if asked != wantAsked || final != wantAsked || p.againAt.IsZero() != wantAsked {
			t.Errorf("with %s left: asked %t, final %t, another pass at %s", left, asked, final, p.againAt)
		}
		if turn.record = next.Record; turn.lastTurn().Equal(in.Now) != wantAsked {
			t.Errorf("with %s left: its last turn was at %s", left, turn.lastTurn())
		}
	}
}
