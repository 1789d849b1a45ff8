package plan

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// safeguards decide whether a backend may leave for a soft reason.
type safeguards struct {
	*setPlanner
	// wanted, present and good count the backends that stay; unsure counts those
	// that would be good but for an unknown health.
	wanted, present, good, unsure int
	// lacking has the nodes with a wanted backend that is not good yet, and
	// lackingAt their addresses, since two Nodes may stand for one machine.
	lacking   map[types.UID]bool
	lackingAt map[netip.Addr]bool
	adding    bool
	// baseline is the last one, and before the size that an edit is measured against.
	baseline v1alpha1.Baseline
	before   int
}

func (s *setPlanner) newSafeguards(backends []*backend, leavers []leaver, adding bool) *safeguards {
	g := &safeguards{setPlanner: s, adding: adding, lacking: map[types.UID]bool{}, lackingAt: map[netip.Addr]bool{}, baseline: s.last.Baseline}
	for _, b := range backends {
		if b.want != nil || b.undecided {
			g.count(b)
		}
	}
	g.before = g.sizeBefore(leavers)
	return g
}

func (g *safeguards) count(b *backend) {
	g.wanted++
	if b.seen != nil {
		g.present++
		// Until a first spec takes effect, the baseline is what the set held already.
		if adopted := !b.owned && b.record.NodeUID != ""; adopted && g.baseline.Generation == 0 {
			g.baseline.Size++
		}
	}
	serving := b.seen != nil && !b.seen.Drain && !b.seen.Standby && !b.seen.Incomplete
	switch {
	case serving && passes(&g.Registrar.Spec, b.seen.Health):
		g.good++
		return
	case serving && b.seen.Health == provider.HealthUnknown:
		g.unsure++
	}
	if b.want != nil {
		g.lacking[b.want.node.UID], g.lackingAt[b.address.Addr()] = true, true
	}
}

// sizeBefore leaves out the backends that the edit has added, and those of
// nodes that have left for reasons of their own.
func (g *safeguards) sizeBefore(leavers []leaver) int {
	ours, strangers := g.present+g.restored, 0
	for _, l := range leavers {
		if l.node == nil {
			strangers++
		} else if displaceable(l) {
			ours++
		}
	}
	before := min(int(g.baseline.Size), ours) + strangers
	if g.baseline.Generation == 0 {
		return max(before, ours)
	}
	return before
}

// editing reports whether the safeguards have yet to let this spec through.
func (g *safeguards) editing() bool { return g.baseline.Generation != g.Registrar.Generation }

// nextBaseline counts backends that are still on their way in, or an edit made
// during that write would be measured against too small a set.
func (g *safeguards) nextBaseline() v1alpha1.Baseline {
	switch {
	case g.Registrar.Spec.DryRun || !g.active():
		return g.last.Baseline
	case g.editHeld || g.editing() && (len(g.demand.unknown) > 0 || g.demand.undecided || g.restored > 0):
		return g.baseline
	}
	return v1alpha1.Baseline{Generation: g.Registrar.Generation, Size: int32(g.wanted)}
}

// displaceable reports whether an edit of the spec can be what makes a backend leave.
func displaceable(l leaver) bool {
	switch l.why.reason {
	case v1alpha1.ReasonNodeDeleting, v1alpha1.ReasonDrainRequested:
		return false
	case v1alpha1.ReasonTainted:
		return !slices.ContainsFunc(l.node.Taints, func(t string) bool { return slices.Contains(snapshot.ScaleDownTaints, t) })
	default:
		return true
	}
}

// objection returns the first safeguard that holds the backend in.
func (g *safeguards) objection(l leaver) verdict {
	switch {
	case g.Registrar.Deleting || l.request().Force:
		return verdict{}
	case !g.named && g.Registrar.Serving:
		return verdict{}
	case !g.named:
		return verdict{v1alpha1.ReasonAwaitingReplacement, "the sets that the spec names are not serving yet"}
	}
	for _, safeguard := range []func(leaver) verdict{g.gateUnknown, g.shrink, g.floor, g.replacement} {
		if objection := safeguard(l); objection.reason != "" {
			return objection
		}
	}
	return verdict{}
}

// holdsEdit reports whether an objection keeps the edit as a whole from taking
// effect. One node whose new port is unhealthy does not.
func (g *safeguards) holdsEdit(l leaver, objection verdict) bool {
	return g.editing() && displaceable(l) && (objection.reason != v1alpha1.ReasonAwaitingReplacement || g.adding)
}

func (g *safeguards) gateUnknown(l leaver) verdict {
	if l.why.reason != v1alpha1.ReasonGateFailed && l.why.reason != v1alpha1.ReasonNodeNotReady {
		return verdict{}
	}
	if ready := g.rules.readiness(l.node, g.Now); ready.leave.reason == "" && ready.reason == v1alpha1.ReasonGateUnknown {
		return verdict{v1alpha1.ReasonGateUnknown, "nothing is removed while that is unknown"}
	}
	return verdict{}
}

func (g *safeguards) guardsEdit(l leaver) bool {
	return g.editing() && g.Registrar.Spec.MinBackends == nil && displaceable(l)
}

// shrink holds an edit that would take more than half of the set away.
func (g *safeguards) shrink(l leaver) verdict {
	if !g.guardsEdit(l) || 2*g.wanted >= g.before {
		return verdict{}
	}
	return because(v1alpha1.ReasonShrinkHeld,
		"this spec would shrink the set from %d backends to %d; if that is meant, confirm it by setting spec.minBackends (to %d or less)", g.before, g.wanted, g.wanted)
}

// floor holds everything while too few wanted backends are good.
func (g *safeguards) floor(l leaver) verdict {
	need := minBackends(&g.Registrar.Spec)
	// A node's old port is covered by its new one, however few others are good so far.
	if g.guardsEdit(l) && l.why.reason != v1alpha1.ReasonReplaced {
		need = max(need, (g.before+1)/2)
	}
	switch {
	case g.good >= need:
		return verdict{}
	case g.good+g.unsure >= need:
		return verdict{v1alpha1.ReasonHealthUnknown, "the health of the backends that stay is not known yet"}
	case g.present >= need:
		return because(v1alpha1.ReasonBelowMinBackends,
			"%d of the %d backends that stay are healthy, and %d must be; check their port and the health check, or confirm with spec.skipPhases: [Healthy]", g.good, g.present, need)
	}
	return because(v1alpha1.ReasonBelowMinBackends,
		"%d wanted backends are in the set, and %d must be; add nodes, or confirm with spec.minBackends: %d", g.present, need, g.good)
}

// replacement adds before it removes.
func (g *safeguards) replacement(l leaver) verdict {
	switch {
	case l.why.reason == v1alpha1.ReasonReplaced && (g.lacking[l.node.UID] || g.lackingAt[l.address.Addr()]) && !l.seen.Drain:
		return verdict{v1alpha1.ReasonAwaitingReplacement, "its new backend is not healthy yet"}
	case g.editing() && g.adding && displaceable(l) && l.why.reason != v1alpha1.ReasonReplaced && !l.seen.Drain:
		return verdict{v1alpha1.ReasonAwaitingReplacement, "the new backends go in first"}
	}
	return verdict{}
}
