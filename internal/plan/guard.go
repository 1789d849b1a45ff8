package plan

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/provider"
)

// safeguards are tried in order, and the first that returns a reason holds the backend.
var safeguards = []func(*setCounts, *row) target.Reason{
	holdForUnknownGate,
	holdForNewTargetType,
	holdLargeShrink,
	holdBelowMinBackends,
	holdForReplacement,
}

// editState is how far the latest edit of the spec has come in one set.
type editState struct {
	// held means that a safeguard keeps the edit from taking effect.
	held bool
	// baseline is what the next edit is measured against.
	baseline v1alpha1.Baseline
}

// guard decides which of the backends that should leave are held, and why.
func guard(s *backendSet, rows []row) ([]row, editState) {
	c := count(s, rows)
	rows = mapRows(rows, func(r *row) {
		switch r.intent {
		case intentHandOver:
			r.held = target.Because(v1alpha1.ReasonHandingOver, "the registrar %q has yet to take it over", r.nextOwner)
		case intentDrain:
			r.held = whyHeld(c, r)
		case intentRemoveNow:
			// Deleting a Node does not stop its machine. If all are deleted by mistake, the set must not be emptied.
			if s.named && r.mayOutliveNode() {
				r.held = holdBelowMinBackends(c, r)
			}
		default:
		}
	})
	for _, r := range toKeepHalf(c, rows) {
		r.held = target.Because(v1alpha1.ReasonAwaitingEviction,
			"Karpenter's taint alone drains at most half of a set; "+
				"this node drains when replacements are healthy, or when its pods are evicted")
	}
	for _, r := range toLetPodsLeave(c, rows) {
		r.held = target.Reason{}
	}
	editHeld := slices.ContainsFunc(rows, func(r row) bool { return r.intent == intentDrain && c.holdsEdit(&r) })
	for _, r := range toMakeRoom(c, rows) {
		r.held = target.Reason{}
	}
	return rows, editState{held: editHeld, baseline: c.nextBaseline(editHeld)}
}

func whyHeld(c *setCounts, r *row) target.Reason {
	switch {
	case c.Registrar.Deleting || r.request().Force:
		return target.Reason{}
	case servesNothing(r):
		return target.Reason{}
	case c.retained():
		return target.Reason{} // Its Node is deleted, and a set that lbreg leaves has no replacement to wait for.
	case !c.named && c.Registrar.NamedSetsServe:
		return target.Reason{}
	case !c.named:
		return target.Because(v1alpha1.ReasonAwaitingReplacement, "the sets that the spec names are not serving yet")
	}
	for _, safeguard := range safeguards {
		if why := safeguard(c, r); why.Code != "" {
			return why
		}
	}
	return target.Reason{}
}

// servesNothing reports whether holding the backend would help no client, and only
// hold up a person or an autoscaler. If an edit may be why it leaves, it is held anyway.
func servesNothing(r *row) bool {
	// With no health check, nothing would ever show that a former address has stopped working.
	lost := addressIsLost(r.reason.Code) && r.observed.Health == provider.Unchecked
	dead := lost || r.observed.Health == provider.Unhealthy || r.observed.Offline
	asked := r.node != nil && r.node.Drain != nil || !r.dependsOnSpec()
	return r.offlineIsOurs() || dead && asked
}

// holdForUnknownGate holds a backend that began to leave for a gate which can no longer be read.
func holdForUnknownGate(c *setCounts, r *row) target.Reason {
	if r.reason.Code != v1alpha1.ReasonGateFailed && r.reason.Code != v1alpha1.ReasonNodeNotReady {
		return target.Reason{}
	}
	ready := c.rules.Readiness(r.node, c.Now)
	if ready.MustDrain.Code == "" && ready.CannotJoin.Code == v1alpha1.ReasonGateUnknown {
		return target.Because(v1alpha1.ReasonGateUnknown, "nothing is removed while that is unknown")
	}
	return target.Reason{}
}

// holdForNewTargetType keeps the nodes until every pod is healthy, or the pods until every node is.
// One healthy pod proves little, since the balancer may have a route to the pods of only some nodes.
func holdForNewTargetType(c *setCounts, r *row) target.Reason {
	switch failing := c.failing; {
	case !r.changesTargetType() || r.observed.Drain || c.joining == 0:
		return target.Reason{}
	case failing != nil:
		return unreachable(failing.kind(), failing.next.Owner(), failing.address, failing.observed)
	}
	return target.Because(v1alpha1.ReasonAwaitingReplacement, "not all of the new backends are healthy yet")
}

// holdLargeShrink holds an edit that would remove more than half of the set.
func holdLargeShrink(c *setCounts, r *row) target.Reason {
	if !c.needsConfirming(r) || 2*c.staying >= c.beforeEdit {
		return target.Reason{}
	}
	return target.Because(v1alpha1.ReasonShrinkHeld, "this spec would shrink the set from %d backends to %d; "+
		"if that is meant, confirm it by setting spec.minBackends (to %[2]d or less)", c.beforeEdit, c.staying)
}

// holdBelowMinBackends holds every backend while too few of those that stay are healthy.
func holdBelowMinBackends(c *setCounts, r *row) target.Reason {
	need := c.Registrar.Spec.MinSize()
	// A node's old port is covered by its new one, however few others are healthy so far.
	if c.needsConfirming(r) && r.reason.Code != v1alpha1.ReasonReplaced {
		need = max(need, (c.beforeEdit+1)/2)
	}
	switch {
	case c.good >= need || c.good+c.outgoing >= need && !r.changesTargetType():
		return target.Reason{}
	case c.good+c.healthUnknown >= need:
		return target.Because(v1alpha1.ReasonHealthUnknown, "the health of the backends that stay is not known yet")
	case c.present >= need:
		return target.Because(v1alpha1.ReasonBelowMinBackends,
			"%d of the %d backends that stay are healthy, and %d must be; check their port and the health check, "+
				"or confirm with spec.skipPhases: [Healthy]", c.good, c.present, need)
	}
	return target.Because(v1alpha1.ReasonBelowMinBackends, "only %d backends would stay in the set, and %d must; "+
		"add %ss, or confirm with spec.minBackends: %d", c.present, need, c.wantedKind(), c.good)
}

// holdForReplacement adds before it removes.
func holdForReplacement(c *setCounts, r *row) target.Reason {
	replaced := r.reason.Code == v1alpha1.ReasonReplaced || r.reason.Code == v1alpha1.ReasonAddressChanged
	switch {
	case r.observed.Drain:
	case replaced && c.awaitsNewBackend(r):
		return target.Because(v1alpha1.ReasonAwaitingReplacement, "its new backend is not healthy yet")
	case !replaced && c.editing() && c.adding && r.dependsOnSpec():
		return target.Because(v1alpha1.ReasonAwaitingReplacement, "the new backends must be added first")
	case r.isPod() && r.reason.Code == v1alpha1.ReasonNotSelected && (c.adding || c.healthUnknown > 0):
		// A new selector replaces all of a Service's pods at once.
		return target.Because(v1alpha1.ReasonAwaitingReplacement, "the new pods are not healthy yet")
	}
	return target.Reason{}
}

// toKeepHalf returns the backends that must stay so that Karpenter's taint drains at most half of the set.
// Karpenter taints nodes before their replacements exist, and may change its mind an hour later.
func toKeepHalf(c *setCounts, rows []row) []*row {
	var serving []*row
	for i := range rows {
		r := &rows[i]
		leaves := r.intent == intentDrain && r.held.Code == "" && r.reason.Code == v1alpha1.ReasonTainted
		if leaves && r.good(&c.Registrar.Spec) && c.rules.OnlyTaintedByKarpenter(r.node) {
			serving = append(serving, r)
		}
	}
	if len(serving) == 0 {
		return nil
	}
	// This counts nodes and pods, and not rows, since those that have drained already are no longer in the set.
	tainted := 0
	for _, node := range c.Cluster.Nodes {
		for _, port := range c.desired.Ports.Known {
			if c.rules.OnlyTaintedByKarpenter(node) && port.Admits(node) {
				tainted++
			}
		}
	}
	for _, pod := range c.Cluster.Pods {
		leaves := c.desired.Skipped[pod.UID].Code == v1alpha1.ReasonTainted && pod.Ready
		if leaves && c.rules.OnlyTaintedByKarpenter(c.Cluster.Node(pod.Node)) {
			tainted++
		}
	}
	keep := max((tainted-c.good+1)/2, 0)
	return serving[max(len(serving)-keep, 0):]
}

// toMakeRoom returns the held backends that must leave anyway. In a full set,
// they would otherwise wait for replacements that in turn wait for their room.
func toMakeRoom(c *setCounts, rows []row) (released []*row) {
	if !slices.ContainsFunc(rows, func(r row) bool { return r.skipped.Code == v1alpha1.ReasonOverCapacity }) {
		return nil
	}
	var candidates []*row
	serving, roomComing := c.good, false
	for i := range rows {
		switch r := &rows[i]; {
		case r.intent != intentDrain && r.intent != intentRemoveNow || r.staysRegistered():
		case r.held.Code == "":
			roomComing = true
		case !waitsForOthers(r.held.Code):
		case r.observed.Health == provider.Unhealthy:
			released = append(released, r)
		default:
			candidates = append(candidates, r)
			if r.good(&c.Registrar.Spec) {
				serving++
			}
		}
	}
	// One that serves goes only once every replacement so far is healthy, so a wrong port cannot roll through the set.
	progressing := len(released) > 0 || roomComing || c.adding
	if progressing || len(candidates) == 0 || c.good < c.present {
		return released
	}
	next := candidates[max(0, slices.IndexFunc(candidates, (*row).drainIsOurs))]
	if next.good(&c.Registrar.Spec) {
		serving--
	}
	if serving < c.Registrar.Spec.MinSize() {
		return nil
	}
	return []*row{next}
}

// waitsForOthers reports whether a hold ends when other backends have joined.
func waitsForOthers(hold v1alpha1.Reason) bool {
	return hold == v1alpha1.ReasonBelowMinBackends || hold == v1alpha1.ReasonAwaitingReplacement
}
