package plan

import (
	"net/netip"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// setCounts is what the safeguards go by.
type setCounts struct {
	*backendSet
	// staying counts the backends that are desired or unknown. Of those, present
	// are in the set, good take traffic, and healthUnknown would be good if healthy.
	staying, present, good, healthUnknown int
	// notGood has the addresses with a desired backend that is not good yet.
	notGood map[netip.Addr]bool
	// joining counts those backends, and failing is the first that fails its health check.
	joining int
	failing *row
	// outgoing counts the good backends of the former target type. They serve until the new ones can.
	outgoing int
	// adding means that a backend which has not been refused is about to be added.
	adding   bool
	restored int
	// baseline is the recorded one, and beforeEdit the size that an edit is measured against.
	baseline   v1alpha1.Baseline
	beforeEdit int
}

func count(s *backendSet, rows []row) *setCounts {
	c := &setCounts{backendSet: s, baseline: s.recorded.Baseline, notGood: map[netip.Addr]bool{}}
	displaced, unmanaged := 0, 0
	for i := range rows {
		r := &rows[i]
		if r.desired != nil || r.intent == intentUnknown {
			c.countStaying(r)
		}
		switch {
		case r.intent == intentAdd:
			// A hook that has not answered counts, or what waits for this backend would leave.
			admitted := r.skipped.Code == "" && r.next.Refusal == nil
			c.adding = c.adding || admitted || r.skipped.unanswered != ""
		case r.intent == intentRestore:
			c.restored++
		case r.intent == intentDrain && r.next.NodeUID == "":
			unmanaged++
		case r.changesTargetType():
			if r.good(&c.Registrar.Spec) {
				c.outgoing++
			}
		case r.intent == intentDrain && r.dependsOnSpec():
			displaced++
		}
	}
	// This leaves out backends that the edit has added, and those of nodes that left for their own reasons.
	ours := c.present + c.restored + displaced
	c.beforeEdit = min(int(c.baseline.Size), ours) + unmanaged
	if c.baseline.Generation == 0 {
		c.beforeEdit = max(c.beforeEdit, ours)
	}
	return c
}

func (c *setCounts) countStaying(r *row) {
	c.staying++
	b := r.observed
	if b != nil {
		c.present++
	}
	// Until a first spec takes effect, the baseline is what the set already held.
	if adopted := r.intent == intentKeep && r.recorded == nil; adopted && c.baseline.Generation == 0 {
		c.baseline.Size++
	}
	switch {
	case r.good(&c.Registrar.Spec):
		c.good++
		return
	case r.open() && b.Health == provider.HealthUnknown:
		c.healthUnknown++
	}
	if r.desired != nil {
		c.notGood[r.address.Addr()] = true
		c.joining++
		if c.failing == nil && b != nil && b.Health == provider.Unhealthy {
			c.failing = r
		}
	}
}

// awaitsNewBackend reports whether a desired backend at one of the owner's addresses is not
// good yet. It may be another Node's, since two Nodes may stand for one machine.
func (c *setCounts) awaitsNewBackend(r *row) bool {
	if r.pod != nil {
		return slices.ContainsFunc(r.pod.Addresses, func(addr netip.Addr) bool { return c.notGood[addr] })
	}
	return slices.ContainsFunc(r.node.Addresses, func(a v1alpha1.NodeAddress) bool {
		addr, err := netip.ParseAddr(a.Address)
		return err == nil && c.notGood[addr]
	})
}

// editing reports whether this generation of the spec has yet to get past the safeguards.
func (c *setCounts) editing() bool { return c.baseline.Generation != c.Registrar.Generation }

// needsConfirming reports whether an edit may be why the backend leaves, and spec.minBackends does not confirm it.
// A change of the target type needs no confirming: the number of pods says nothing about the number of nodes.
func (c *setCounts) needsConfirming(r *row) bool {
	return c.editing() && c.Registrar.Spec.MinBackends == nil && r.dependsOnSpec() && !r.changesTargetType()
}

// holdsEdit reports whether the row's hold keeps the whole edit from taking
// effect. One node whose new port is unhealthy does not.
func (c *setCounts) holdsEdit(r *row) bool {
	onlyThisNode := r.held.Code == v1alpha1.ReasonAwaitingReplacement && !c.adding && !r.changesTargetType()
	return r.held.Code != "" && c.editing() && r.dependsOnSpec() && !onlyThisNode
}

// nextBaseline counts backends that are still being added. Otherwise an edit
// made during that write would be measured against too small a set.
func (c *setCounts) nextBaseline(editHeld bool) v1alpha1.Baseline {
	undecided := len(c.desired.Ports.Unknown) > 0 || c.desired.MayDrain || c.restored > 0
	switch {
	case c.Registrar.Spec.DryRun || !c.active():
		return c.recorded.Baseline
	case editHeld || c.editing() && undecided:
		return c.baseline
	}
	return v1alpha1.Baseline{Generation: c.Registrar.Generation, Size: int32(c.staying)}
}

func (r *row) dependsOnSpec() bool { return target.DependsOnSpec(r.reason.Code, r.node) }

func (r *row) changesTargetType() bool { return r.reason.Code == v1alpha1.ReasonTargetTypeChanged }
