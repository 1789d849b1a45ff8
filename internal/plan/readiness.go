package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// readiness is how a node stands in the phase Ready.
type readiness struct {
	// verdict is why it cannot join.
	verdict
	// leave is why it cannot stay either.
	leave verdict
	// until is when the answer changes with nothing but time.
	until time.Time
	// undecided means that a gate may yet make it leave, with no change in the cluster.
	undecided bool
}

// readiness checks the Ready condition, then each gate. The first that objects
// is named, but a later one can still make the node leave.
func (r *rules) readiness(node *event.Node, now time.Time) readiness {
	var result readiness
	if r.spec.Skips(v1alpha1.PhaseReady) {
		return result
	}
	if !node.Ready {
		result.verdict = verdict{v1alpha1.ReasonNodeNotReady, "the Node is not Ready"}
		if r.spec.Drain.OnNotReady {
			result.leave = verdict{v1alpha1.ReasonNodeNotReady, "the Node is not Ready, and drain.onNotReady is set"}
		}
	}
	for _, gate := range r.gates {
		next := gate.judge(node, r.cluster.Blind, r.spec.Drain.OnNotReady, now)
		result.verdict, result.leave = cmp.Or(result.verdict, next.verdict), cmp.Or(result.leave, next.leave)
		result.undecided = result.undecided || next.undecided
		if !next.until.IsZero() && (result.until.IsZero() || next.until.Before(result.until)) {
			result.until = next.until
		}
	}
	return result
}

// stillUnready reports whether a node that began to leave for unreadiness has
// yet to earn its place back, which takes as much as joining does.
func (r *rules) stillUnready(leaving v1alpha1.Reason, ready readiness) bool {
	return ready.reason != "" && (leaving == v1alpha1.ReasonGateFailed || leaving == v1alpha1.ReasonNodeNotReady && r.spec.Drain.OnNotReady)
}

// gate judges a value that the bridge has read.
type gate struct {
	v1alpha1.ReadinessGate
	probe string
}

func newGates(spec *v1alpha1.LBRegistrarSpec) ([]gate, error) {
	var gates []gate
	for _, g := range spec.ReadinessGates {
		if _, err := jsonpath.Parse(g.Name, g.JSONPath); err != nil {
			return nil, fmt.Errorf("fix the jsonPath of gate %q: %w", g.Name, err)
		}
		if g.Pod != nil {
			if _, err := metav1.LabelSelectorAsSelector(&g.Pod.Selector); err != nil {
				return nil, fmt.Errorf("fix the pod selector of gate %q: %w", g.Name, err)
			}
		}
		gates = append(gates, gate{g, snapshot.ProbeKey(g)})
	}
	return gates, nil
}

func (g gate) judge(node *event.Node, blind []string, pendingLeaves bool, now time.Time) readiness {
	if slices.Contains(blind, g.probe) {
		return readiness{undecided: true, verdict: because(v1alpha1.ReasonGateUnknown,
			"gate %q cannot see the pods %s yet; if this lasts, check that lbreg may list and watch them", g.Name, snapshot.PodsKey(g.Pod))}
	}
	var reading event.Reading
	if i := slices.IndexFunc(node.Readings, func(r event.Reading) bool { return r.Probe == g.probe }); i >= 0 {
		reading = node.Readings[i]
	}
	var result readiness
	if stableAt := reading.Since.Add(g.StabilizeTime()); g.StabilizeTime() > 0 && now.Before(stableAt) {
		result.until = stableAt
	}

	ready := slices.ContainsFunc(reading.Values, func(v string) bool { return slices.Contains(g.Ready, v) })
	if ready && result.until.IsZero() {
		return result
	}

	saw := fmt.Sprintf("gate %q saw %s", g.Name, describeValues(reading.Values))
	var leave verdict
	switch {
	case ready:
		result.verdict = because(v1alpha1.ReasonStabilizing, "%s, which must last %s", saw, g.StabilizeTime())
	case allIn(reading.Values, g.Failed):
		result.verdict = because(v1alpha1.ReasonGateFailed, "%s, which it lists as failed", saw)
		leave = result.verdict
	default:
		if len(reading.Values) > 0 && !allIn(reading.Values, g.Pending) {
			saw += ", which is in none of its lists,"
		}
		result.verdict = because(v1alpha1.ReasonGatePending, "%s and waits for %s", saw, describeValues(g.Ready))
		if pendingLeaves {
			leave = because(v1alpha1.ReasonNodeNotReady, "%s, and drain.onNotReady is set", result.message)
		}
	}
	if result.until.IsZero() {
		result.leave = leave
	} else {
		result.undecided = leave.reason != ""
	}
	return result
}

// allIn reports whether there are values, and the list has them all.
func allIn(values, list []string) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(list, v) })
}

func describeValues(values []string) string {
	if len(values) == 0 {
		return "no value"
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return strings.Join(quoted, " or ")
}
