package snapshot

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// KarpenterTaint is set before a node's replacement is launched, and may be lifted again.
const KarpenterTaint = "karpenter.sh/disrupted"

// ScaleDownTaints always drain a node. They are cluster-autoscaler's and Karpenter's.
var ScaleDownTaints = []string{"ToBeDeletedByClusterAutoscaler", KarpenterTaint}

// Scope is which facts a snapshot holds, as sorted lists. Holding only what the
// registrars ask about keeps it small, and keeps other changes off the bus. A
// fact outside the scope is unknown, not absent.
type Scope struct {
	Labels   []string `json:"labels,omitempty"`
	Taints   []string `json:"taints,omitempty"`
	Services []string `json:"services,omitempty"`
	// Endpoints names the Services whose endpoints are followed. In a snapshot, it
	// also has those with externalTrafficPolicy Local.
	Endpoints []string `json:"endpoints,omitempty"`
	Probes    []string `json:"probes,omitempty"`
	// Pods names the Services whose pods are followed.
	Pods []string `json:"pods,omitempty"`
}

// ScopeOf returns the facts that the specs ask about.
func ScopeOf(specs ...*v1alpha1.LBRegistrarSpec) Scope {
	s := Scope{Taints: slices.Clone(ScaleDownTaints)}
	for _, spec := range specs {
		if selector := spec.NodeSelector; selector != nil {
			s.Labels = slices.AppendSeq(s.Labels, maps.Keys(selector.MatchLabels))
			for _, expression := range selector.MatchExpressions {
				s.Labels = append(s.Labels, expression.Key)
			}
		}
		for _, hook := range spec.Hooks {
			s.Labels = append(s.Labels, hook.NodeLabels...)
		}
		s.Taints = append(s.Taints, spec.Drain.Taints...)
		for _, source := range spec.Sources() {
			if source.Service == nil {
				continue
			}
			key := source.Service.Key()
			s.Services = append(s.Services, key)
			if source.TargetsPods() {
				s.Pods = append(s.Pods, key)
			} else if ptr.Deref(source.Service.FilterByEndpoints, false) {
				s.Endpoints = append(s.Endpoints, key)
			}
		}
		for _, gate := range spec.ReadinessGates {
			s.Probes = append(s.Probes, ProbeKey(gate))
		}
	}
	for _, list := range []*[]string{&s.Labels, &s.Taints, &s.Services, &s.Endpoints, &s.Probes, &s.Pods} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return s
}

// PodServices names the Services whose pods may be the registrar's backends. After a
// change to targetType Node, its ledger names a Service until the nodes are healthy.
func PodServices(r *v1alpha1.LBRegistrar) (keys []string) {
	for _, source := range r.Spec.Sources() {
		if source.TargetsPods() {
			keys = append(keys, source.Service.Key())
		}
	}
	for _, record := range cmp.Or(r.Ledger, &v1alpha1.Ledger{}).Balancers {
		for _, set := range record.Sets {
			keys = append(keys, set.PodServices...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Lacks names the facts that spec asks about and the scope does not hold.
func (s Scope) Lacks(spec *v1alpha1.LBRegistrarSpec) []string {
	var lacking []string
	check := func(kind string, have, need []string) {
		for _, key := range need {
			if !slices.Contains(have, key) {
				lacking = append(lacking, kind+" "+key)
			}
		}
	}
	need := ScopeOf(spec)
	check("the label", s.Labels, need.Labels)
	check("the taint", s.Taints, need.Taints)
	check("the Service", s.Services, need.Services)
	check("the endpoints of", s.Endpoints, need.Endpoints)
	check("the gate value", s.Probes, need.Probes)
	check("the pods of", s.Pods, need.Pods)
	return lacking
}

// ServiceKey is how a scope names a Service.
func ServiceKey(namespace, name string) string { return namespace + "/" + name }

// EndpointKey is how a node names a Service port that it has a ready endpoint of.
func EndpointKey(serviceKey, portName string) string { return serviceKey + ":" + portName }

// PodsKey names the pods that a gate reads.
func PodsKey(pods *v1alpha1.PodSelector) string {
	return pods.Namespace + "/" + metav1.FormatLabelSelector(&pods.Selector)
}

// ProbeKey names what a gate reads. Gates that read the same share one reading.
func ProbeKey(gate v1alpha1.ReadinessGate) string {
	if gate.Pod == nil {
		return gate.JSONPath
	}
	return PodsKey(gate.Pod) + " " + gate.JSONPath
}

// Intersect returns the facts that both scopes hold.
func (s Scope) Intersect(other Scope) Scope {
	both := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(key string) bool { return !slices.Contains(b, key) })
	}
	return Scope{
		Labels: both(s.Labels, other.Labels), Taints: both(s.Taints, other.Taints),
		Services: both(s.Services, other.Services), Pods: both(s.Pods, other.Pods),
		Endpoints: both(s.Endpoints, other.Endpoints), Probes: both(s.Probes, other.Probes),
	}
}
