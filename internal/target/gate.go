package target

import (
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

// gate checks a value that the bridge has read.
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

func (g gate) check(node *event.Node, unreadable []string, drainsIfPending bool, now time.Time) Readiness {
	if slices.Contains(unreadable, g.probe) {
		return Readiness{MayDrain: true, CannotJoin: Because(v1alpha1.ReasonGateUnknown,
			"gate %q cannot see the pods %s yet; if this lasts, check that lbreg may list and watch them",
			g.Name, snapshot.PodsKey(g.Pod))}
	}
	var reading event.Reading
	if i := slices.IndexFunc(node.Readings, func(r event.Reading) bool { return r.Probe == g.probe }); i >= 0 {
		reading = node.Readings[i]
	}
	var result Readiness
	if stableAt := reading.Since.Add(g.StabilizeTime()); g.StabilizeTime() > 0 && now.Before(stableAt) {
		result.ChangesAt = stableAt
	}
	stable := result.ChangesAt.IsZero()

	ready := slices.ContainsFunc(reading.Values, func(v string) bool { return slices.Contains(g.Ready, v) })
	if ready && stable {
		return result
	}

	saw := fmt.Sprintf("gate %q saw %s", g.Name, describeValues(reading.Values))
	var drain Reason
	switch {
	case ready:
		result.CannotJoin = Because(v1alpha1.ReasonStabilizing, "%s, which must last %s", saw, g.StabilizeTime())
	case allIn(reading.Values, g.Failed):
		result.CannotJoin = Because(v1alpha1.ReasonGateFailed, "%s, which it lists as failed", saw)
		drain = result.CannotJoin
	default:
		if len(reading.Values) > 0 && !allIn(reading.Values, g.Pending) {
			saw += ", which is in none of its lists,"
		}
		result.CannotJoin = Because(v1alpha1.ReasonGatePending, "%s and waits for %s", saw, describeValues(g.Ready))
		if drainsIfPending {
			drain = Because(v1alpha1.ReasonNodeNotReady, "%s, and drain.onNotReady is set", result.CannotJoin.Message)
		}
	}
	if stable {
		result.MustDrain = drain
	} else {
		result.MayDrain = drain.Code != ""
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
