package plan

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/text"
)

// reporter collects the result of report.
type reporter struct {
	*backendSet
	rows   []row
	set    Set
	record v1alpha1.SetRecord
	effects
}

// report returns the notices about one set, for the registrar's status.
func report(s *backendSet, rows []row, set Set, record v1alpha1.SetRecord) effects {
	r := &reporter{backendSet: s, rows: rows, set: set, record: record}
	r.reportHeld()
	r.reportUnprovenAbsence()
	r.reportBalancer()
	switch {
	case !s.named || s.rules.Invalid != nil:
	case !s.observed.exists:
		r.notify(v1alpha1.SeverityError, v1alpha1.ReasonSetNotFound,
			"the balancer has no backend set %q%s: create it, or correct backendSetName",
			s.name, text.ItHas(s.Observed.Existing))
	case s.familyMismatch():
		r.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonInvalidSpec,
			"set %q takes only %s addresses: remove spec.ipFamily", s.name, s.observed.Family)
	case s.others.lockedBy != "":
		r.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonConflict, "set %q also belongs to the older registrar %q, "+
			"and one of the two is Exclusive: delete one, or make both Shared", s.name, s.others.lockedBy)
	default:
		r.reportPorts()
		r.reportConflicts()
		r.reportHealthCheckPort()
		r.reportSkipped()
		r.reportCapacity()
		r.reportCannotAdd()
		r.reportNotReady()
		r.reportDuplicates()
		r.reportFlapping()
		r.reportHealth()
	}
	r.reportRefused()
	return r.effects
}

func (r *reporter) reportHeld() {
	held := map[v1alpha1.Reason][]Note{}
	for _, note := range r.set.Held {
		held[note.Reason] = append(held[note.Reason], note)
	}
	for _, reason := range slices.Sorted(maps.Keys(held)) {
		severity := v1alpha1.SeverityWarning
		if reason == v1alpha1.ReasonShrinkHeld {
			severity = v1alpha1.SeverityStalled
		}
		var names []string
		for _, note := range held[reason] {
			names = append(names, cmp.Or(note.Owner(), note.Address))
		}
		r.notify(severity, reason, "set %q keeps %s: %s", r.name, text.Some(names), held[reason][0].Message)
	}
}

func (r *reporter) reportUnprovenAbsence() {
	var missing []string
	for i := range r.rows {
		if absenceUnproven(r.backendSet, &r.rows[i]) {
			missing = append(missing, r.rows[i].next.Address)
		}
	}
	if len(missing) > 0 {
		r.warn(v1alpha1.ReasonAbsenceUnproven, "set %q reads as empty, though lbreg did not remove %s; "+
			"the read may be faulty, so they stay in the ledger; if they are gone, run: lbreg release %s",
			r.name, text.Some(missing), r.Registrar.Name)
	}
}

func (r *reporter) reportPorts() {
	for _, err := range r.desired.Ports.Unknown {
		r.notify(v1alpha1.SeverityError, v1alpha1.ReasonServiceUnavailable,
			"%v; its backends in set %q stay meanwhile", err, r.name)
	}
}

func (r *reporter) reportConflicts() {
	conflicts := map[string][]string{}
	for i := range r.rows {
		if row := &r.rows[i]; row.desired != nil && !r.shouldOwn(row) {
			older := r.others.claimant(row.address).registrar
			conflicts[older] = append(conflicts[older], row.address.String())
		}
	}
	for _, older := range slices.Sorted(maps.Keys(conflicts)) {
		r.notify(v1alpha1.SeverityStalled, v1alpha1.ReasonConflict, "the older registrar %q also claims %s in set %q: "+
			"delete one, or give them different nodes or ports", older, text.Some(conflicts[older]), r.name)
	}
}

func (r *reporter) reportHealthCheckPort() {
	if port := r.record.PinnedPort; port != 0 {
		r.warn(v1alpha1.ReasonHealthCheckPinned, "the health check of set %q is pinned to port %d, "+
			"which the backends no longer use: set its port to 0, so that it checks each backend's own", r.name, port)
	}
	for _, port := range r.desired.Ports.Known {
		wanted := ptr.Deref(port.CheckPort, 0)
		if wanted != 0 && wanted != r.observed.HealthCheckPort && !r.Observed.Capabilities.SetsCheckPort {
			r.warn(v1alpha1.ReasonHealthCheckPinned, "useHealthCheckNodePort is set, but this balancer has one health "+
				"check for all of set %q, and lbreg does not edit it: make it an HTTP check of port %d", r.name, wanted)
		}
	}
}

// staleHealthCheckPort returns the health check's port if our backends used it and no
// longer do, or else 0. A check on a port of its own, such as kube-proxy's, is not stale.
func (s *backendSet) staleHealthCheckPort() uint16 {
	port := s.observed.HealthCheckPort
	_, inUse := s.desired.Ports.Find(port)
	for address := range s.desired.Targets {
		inUse = inUse || address.Port() == port
	}
	if port == 0 || inUse || !s.active() || len(s.desired.Ports.Unknown) > 0 {
		return 0
	}
	usedIt := func(b v1alpha1.BackendRecord) bool { return b.Node != "" && b.AddrPort().Port() == port }
	if s.recorded.PinnedPort == int32(port) || slices.ContainsFunc(s.recorded.Backends, usedIt) {
		return port
	}
	return 0
}

func (r *reporter) reportSkipped() {
	var noAddress, noPort []string
	for _, note := range r.set.Skipped {
		switch note.Reason {
		case v1alpha1.ReasonNoAddress:
			noAddress = append(noAddress, note.Owner())
		case v1alpha1.ReasonNoPort:
			noPort = append(noPort, note.Owner())
		default:
		}
	}
	switch hasTargets := len(r.desired.Targets)+len(r.overLimit) > 0; {
	case len(r.desired.Ports.Unknown) > 0:
	case hasTargets && len(noAddress) > 0:
		r.warn(v1alpha1.ReasonNoAddress, "set %q skips %s: no address of the right type and family; "+
			"check spec.addressType and spec.ipFamily", r.name, text.Some(noAddress))
	case hasTargets && len(noPort) > 0:
		r.warn(v1alpha1.ReasonNoPort, "set %q skips %s: no container port has the name of the Service's targetPort",
			r.name, text.Some(noPort))
	case hasTargets:
	case len(r.set.Skipped) > 0:
		first := r.set.Skipped[0]
		r.warn(v1alpha1.ReasonNoNodes, "no %s can join set %q; for %s, %s",
			r.wantedKind(), r.name, first.Owner(), first.Message)
	case len(r.desired.Skipped) == 0 && r.wantedKind() == "pod":
		r.warn(v1alpha1.ReasonNoNodes, "no pod with an address is selected for set %q: "+
			"check the pods of the Service %s", r.name, r.desired.Ports.Pods[0].Service)
	case len(r.desired.Skipped) == 0:
		r.warn(v1alpha1.ReasonNoNodes, "no node is selected for set %q: check spec.nodeSelector", r.name)
	}
}

// reportRefused makes the registrar not Ready once most of its backends are refused.
func (r *reporter) reportRefused() {
	refused, accepted := ledger.Refusals(r.record.Backends)
	if len(refused) == 0 {
		return
	}
	severity := v1alpha1.SeverityWarning
	if len(refused) > accepted {
		severity = v1alpha1.SeverityError
	}
	var names []string
	for _, b := range refused {
		names = append(names, cmp.Or(b.Owner(), b.Address))
	}
	r.notify(severity, v1alpha1.ReasonRefused, "the balancer refuses %s in set %q; lbreg retries every %s: %s",
		text.Some(names), r.name, refusalRetry, refused[0].Refusal.Message)
}

func (r *reporter) reportCapacity() {
	switch {
	case !r.record.Full:
	case r.observed.LimitHint != "":
		r.warn(v1alpha1.ReasonOverCapacity, "set %q has no room for every %s, so it holds a subset: %s",
			r.name, r.wantedKind(), r.observed.LimitHint)
	default:
		r.warn(v1alpha1.ReasonOverCapacity, "set %q has no room for every %s within the limits of the balancer "+
			"and the ledger, so it holds a subset: narrow spec.nodeSelector, or set spec.maxBackends",
			r.name, r.wantedKind())
	}
}

func (r *reporter) reportNotReady() {
	var names []string
	for _, b := range r.record.Backends {
		node := r.Cluster.Machine(b.Node, b.NodeUID)
		if node != nil && b.Pod == "" && ledger.StateOf(&b) == ledger.Serving && (!node.Ready || node.Cordoned) {
			names = append(names, b.Node)
		}
	}
	if len(names) > 0 {
		r.warn(v1alpha1.ReasonKeptNotReady, "set %q keeps %s, though NotReady or cordoned, and relies on its "+
			"health check; to drain such nodes, set drain.onNotReady or drain.onCordon", r.name, text.Some(names))
	}
}

func (r *reporter) reportDuplicates() {
	duplicates := r.desired.Duplicates
	if len(duplicates) == 0 {
		return
	}
	var addresses []string
	for addr := range duplicates {
		addresses = append(addresses, addr.String())
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(duplicates)), netip.Addr.Compare)
	r.warn(v1alpha1.ReasonDuplicateAddress, "set %q has one backend for the several Nodes at %s (%s at %s); "+
		"delete the Nodes that are stale, or give each machine its own address (the kubelet's --node-ip)",
		r.name, text.Some(addresses), text.Some(duplicates[first]), first)
}

func (r *reporter) reportFlapping() {
	if names := r.ownersWhere(func(row *row) bool { return row.intent == intentDelay }); len(names) > 0 {
		r.warn(v1alpha1.ReasonFlapping, "set %q delays the return of %s by up to %s, because of repeated drains; "+
			"lbreg why shows what keeps changing", r.name, text.Some(names), returnDelays[len(returnDelays)-1])
	}
}

func (r *reporter) ownersWhere(matches func(*row) bool) (names []string) {
	for i := range r.rows {
		if matches(&r.rows[i]) {
			names = append(names, r.rows[i].next.Owner())
		}
	}
	return names
}
