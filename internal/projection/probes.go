package projection

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/jsonpath"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/text"
)

// Limits on what one reading adds to the snapshot.
const (
	maxValues     = 8
	maxValueBytes = 256
)

// probe reads the value that readiness gates judge.
type probe struct {
	key  string
	path *jsonpath.JSONPath
	// pods is the key of the pods to read, or empty to read the Node.
	pods string
	// timesAbsence means that some gate drains a node whose value has been missing for long enough.
	timesAbsence bool
}

// probesOf leaves out a JSONPath that does not parse, which the planner reports.
func probesOf(registrars []*v1alpha1.LBRegistrar) []probe {
	probes := map[string]probe{}
	for _, r := range registrars {
		for _, gate := range r.Spec.ReadinessGates {
			p := probe{key: snapshot.ProbeKey(gate), path: jsonpath.New(gate.Name).AllowMissingKeys(true)}
			if gate.Pod != nil {
				p.pods = snapshot.PodsKey(gate.Pod)
			}
			p.timesAbsence = probes[p.key].timesAbsence || r.Spec.Drain.OnNotReady && gate.StabilizeTime() > 0
			if p.path.Parse(gate.JSONPath) == nil {
				probes[p.key] = p
			}
		}
	}
	return slices.SortedFunc(maps.Values(probes), func(a, b probe) int { return strings.Compare(a.key, b.key) })
}

func (p probe) blind(caches Caches) bool { return p.pods != "" && caches.Pods[p.pods] == nil }

// addReading appends the probe's reading to n. The last one stands while the
// value is the same, or cannot be seen, so its time survives.
func (p probe) addReading(n, before *event.Node, node *Node, caches Caches, now time.Time) {
	var last *event.Reading
	if before != nil {
		if i := slices.IndexFunc(before.Readings, func(r event.Reading) bool { return r.Probe == p.key }); i >= 0 {
			last = &before.Readings[i]
		}
	}
	var values []string
	if !p.blind(caches) {
		values = p.values(node, caches)
	}
	switch {
	case last != nil && (p.blind(caches) || slices.Equal(last.Values, values)):
		n.Readings = append(n.Readings, *last)
	case last != nil || len(values) > 0 || p.timesAbsence && !p.blind(caches):
		n.Readings = append(n.Readings, event.Reading{Probe: p.key, Values: values, Since: now})
	}
}

func (p probe) values(node *Node, caches Caches) []string {
	var values []string
	for _, object := range p.subjects(node, caches) {
		// A path that does not fit the object finds nothing, which is pending.
		results, _ := p.path.FindResults(object)
		for _, result := range slices.Concat(results...) {
			values = append(values, text.Truncate(fmt.Sprint(result), maxValueBytes))
		}
	}
	slices.Sort(values)
	values = slices.Compact(values)
	return values[:min(len(values), maxValues)]
}

func (p probe) subjects(node *Node, caches Caches) []runtime.Object {
	if p.pods == "" {
		return []runtime.Object{node.gateable()}
	}
	var live []runtime.Object
	pods, _ := caches.Pods[p.pods].ByIndex(byOwner, node.Name)
	for _, object := range pods {
		pod := object.(*corev1.Pod)
		if pod.DeletionTimestamp == nil && !kube.PodIsFinished(pod) {
			live = append(live, pod)
		}
	}
	return live
}
