package model

import (
	"net/netip"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/provider"
)

func (h *history) stallWatch() {
	d := pick(h, durations[0], 2*staleAfter, durations[1])
	h.bridge.stall(pick(h, h.nodes.kind, h.services.kind, h.registrars.kind, h.ledgers.kind, h.records.kind), d)
	if d > staleAfter {
		h.run(pick(h, staleAfter, 0))
	}
}

func (h *history) upsetBus() {
	upset := pick(h, "old events come again", "NATS is wiped", "the bridge restarts", "a resync is due")
	h.tell("%s", upset)
	switch upset {
	case "NATS is wiped":
		h.nats.wipe()
		h.after(2*time.Second, h.bridge.resync)
	case "the bridge restarts":
		h.bridge.restart()
	case "a resync is due":
		h.bridge.resync()
	default:
		for range min(len(h.delivered), 12) {
			old := h.delivered[h.random.IntN(len(h.delivered))]
			h.after(time.Duration(h.random.IntN(3000))*time.Millisecond, func() { h.nats.repeat(old) })
		}
	}
}

func (h *history) upsetBalancer() {
	b := h.balancers[balancerIDs[0]]
	if b.Reloads && pick(h, true, true, false) {
		h.reloadBalancer(b)
		return
	}
	fault := pick(h, provider.Unavailable, provider.Failed, provider.Conflict, provider.Throttled, provider.Refused)
	if fault != provider.Conflict {
		b.faults = append(b.faults, fault)
		return
	}
	h.tell("someone else keeps the balancer busy")
	b.running++
	h.after(pick(h, durations[:2]...), func() { b.running-- })
}

func (h *history) reloadBalancer(b *balancer) {
	if pick(h, true, false) {
		b.saveState()
		// A change that the state file lacks.
		pick(h, h.markNode, h.deleteNode, func() {})()
		h.run(pick(h, 30*time.Second, 2*time.Second))
	}
	b.reload(pick(h, false, true))
	h.after(pick(h, time.Second, 0, 30*time.Second), h.bridge.resync) // in place of the provider's polling
}

// setTrap aims at any call, but more often at those around a write.
func (h *history) setTrap() {
	save := pick(h, "update ledgers", "create ledgers", "patch registrars")
	t := pick(h,
		trap{function: bus.Reconcile, call: writeCall},
		trap{function: bus.Reconcile},
		trap{function: bus.Reconcile, call: save, skip: pick(h, 0, 1, 2)},
		trap{function: bus.Reconcile, call: "read the balancer"},
		trap{function: bus.Status},
		trap{function: bus.NodeEvents},
	)
	if t.call == "" {
		t.skip = h.random.IntN(16)
	}
	t.mishap = pick(h, pauseBefore, crashAfter, crashBefore, pauseAfter, lostAnswer, failure)
	if t.mishap == pauseBefore || t.mishap == pauseAfter {
		t.pause = pick(h, durations...)
	}
	h.traps = append(h.traps, t)
}

// startLastingFault starts one that goes on for a while, or until the history has ended.
func (h *history) startLastingFault() {
	end := pick(h, h.refuseChanges, h.upsetHook, h.refuseChanges, h.upsetHook, h.breakLog, h.slowAPIServer)()
	if d := pick(h, 0, durations[0], durations[2]); d > 0 {
		h.after(d, end)
	}
}

func (h *history) refuseChanges() (end func()) {
	b := h.balancers[balancerIDs[0]]
	r := refusal{
		ip:     nodeIP(pick(h, 1, 2, 3)),
		action: pick(h, v1alpha1.ActionAdd, v1alpha1.ActionDrain, v1alpha1.ActionRemove, v1alpha1.ActionUpdate),
	}
	h.tell("the balancer refuses to %s %v", r.action, r.ip)
	b.refusals.Insert(r)
	return func() {
		h.tell("the balancer agrees to %s %v", r.action, r.ip)
		b.refusals.Delete(r)
	}
}

func (h *history) upsetHook() (end func()) {
	kind, fault := pick(h, v1alpha1.WriteHook, v1alpha1.RemovalHook, v1alpha1.WeightHook), hookFails
	if kind != v1alpha1.WeightHook {
		fault = pick(h, hookRefuses, hookFails, hookRefusesForATime)
	}
	h.tell("the %s hook %s", kind, fault)
	h.hooks.faults[kind] = fault
	return func() {
		h.tell("the %s hook allows everything", kind)
		delete(h.hooks.faults, kind)
	}
}

func (h *history) breakLog() (end func()) {
	h.tell("the log cannot be written")
	h.logFails.Store(true)
	return func() { h.logFails.Store(false) }
}

func (h *history) slowAPIServer() (end func()) {
	h.tell("each request to the API server takes a second")
	h.apiLatency = time.Second
	return func() { h.apiLatency = 0 }
}

func (w *world) hasLastingFaults() bool {
	refuses := len(w.balancers[balancerIDs[0]].refusals) > 0
	return refuses || len(w.hooks.faults) > 0 || w.logFails.Load() || w.apiLatency > 0 || w.podsUnreachable
}

func (w *world) endLastingFaults() {
	w.tell("the lasting faults stop")
	clear(w.balancers[balancerIDs[0]].refusals)
	clear(w.hooks.faults)
	w.logFails.Store(false)
	w.needsResync = w.needsResync || w.podsUnreachable
	w.apiLatency, w.podsUnreachable = 0, false
}

// correctClock moves lbreg from a machine whose clock is ahead to one whose clock is right. The times that it has
// stored are then in the future. As the real bridge does, the new one discards a snapshot from the future.
func (w *world) correctClock() {
	if w.ClockAhead == 0 {
		return
	}
	w.tell("lbreg moves to a machine whose clock is right")
	w.ClockAhead, w.warm = 0, nil
	for _, worker := range w.paused {
		worker.dead = true
	}
	w.bridge.projector = projection.New(clusterID, nil)
	w.bridge.resync()
}

// stopMachine has the address fail health checks, unless a Node has it. No event tells lbreg of that.
func (w *world) stopMachine(ip netip.Addr) (stopped bool) {
	if !w.machines.Has(ip) || w.hasNodeAt(ip) {
		return false
	}
	w.tell("the machine at %v stops", ip)
	w.machines.Delete(ip)
	return true
}

// stopAbandonedMachines stops those that have no Node, and reports whether there were any.
func (w *world) stopAbandonedMachines() (stopped bool) {
	for i := range nodeIPs {
		stopped = w.stopMachine(nodeIP(i+1)) || stopped
	}
	return stopped
}
