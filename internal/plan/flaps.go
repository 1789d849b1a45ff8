package plan

import (
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
)

// A backend drains at once, every time. If it keeps coming back, each return waits longer.
var returnDelays = []time.Duration{0, 5 * time.Second, 15 * time.Second, 45 * time.Second}

// flapMemory is how long a backend must go without a new drain for its count to start again.
const flapMemory = 2 * time.Minute

// mayReturnAt returns when a desired backend that has begun to leave, or has left, may serve again.
func mayReturnAt(s *backendSet, r *row) time.Time {
	i := slices.IndexFunc(s.recorded.Flaps, r.isFlap)
	left := r.observed == nil && r.next.Since == nil || r.drainIsOurs() && r.next.Leaving != ""
	if i < 0 || !left || s.unconfirmed() {
		return time.Time{}
	}
	flap := s.recorded.Flaps[i]
	if target.RetriedAt(r.node, v1alpha1.PhaseRegistered).After(flap.At.Time) {
		return time.Time{}
	}
	return flap.At.Add(returnDelays[min(max(int(flap.Count), 1), len(returnDelays))-1])
}

func (r *row) isFlap(f v1alpha1.Flap) bool {
	return f.Address == r.next.Address && f.NodeUID == r.next.NodeUID && f.PodUID == r.next.PodUID
}

// countFlaps returns the set's flaps, with the drains that begin in this plan.
// Drains that a person asks for, by a command, an edit, an eviction or a deletion, do not count.
func countFlaps(s *backendSet, rows []row) []v1alpha1.Flap {
	flaps := s.recorded.Flaps
	for i := range rows {
		r := &rows[i]
		begins := r.intent == intentDrain && r.held.Code == "" && r.recorded != nil && r.recorded.Leaving == ""
		if !begins || r.node == nil || r.wasAskedToLeave() || s.unconfirmed() {
			continue
		}
		// Old entries go only when a new one comes, so expiry alone causes no write to the ledger.
		flaps = slices.DeleteFunc(slices.Clone(flaps), func(f v1alpha1.Flap) bool {
			return s.Now.Sub(f.At.Time) > flapMemory
		})
		flap := v1alpha1.Flap{
			Address: r.next.Address, NodeUID: r.next.NodeUID, PodUID: r.next.PodUID, Count: 1, At: *s.stamp(),
		}
		if j := slices.IndexFunc(flaps, r.isFlap); j >= 0 {
			flap.Count += flaps[j].Count
			flaps[j] = flap
		} else if len(flaps) < maxRemembered {
			flaps = append(flaps, flap)
		}
	}
	return flaps
}

func (r *row) wasAskedToLeave() bool {
	if r.pod != nil {
		return r.pod.Leaving() || r.node.Drain != nil || r.node.Evicting()
	}
	return r.node.Drain != nil || len(r.node.Holds) > 0
}
