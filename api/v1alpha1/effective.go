package v1alpha1

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Defaults are applied here and not by the API server, so that a registrar read
// from a file means the same as one that was applied.
const (
	defaultDrainTimeout = 60 * time.Second
	defaultStalledAfter = 10 * time.Minute
	// OCI may take 4 minutes to report a backend's health, and a Deployment counts as stuck after 10.
	defaultGateTimeout = 5 * time.Minute
)

// Source is one port that a set is filled with, after precedence and defaults.
//
// +kubebuilder:object:generate=false
type Source struct {
	Set string
	// Weight is 0 if the spec states none.
	Weight int32
	// Service is nil if the port is fixed.
	Service *ServicePort
	Port    int32
}

// Key names the Service as namespace/name.
func (s *ServicePort) Key() string { return s.Namespace + "/" + s.Name }

// TargetsPods reports whether the backends are the Service's pods.
func (s Source) TargetsPods() bool { return s.Service != nil && s.Service.TargetType == TargetPod }

// Sources returns where the spec's backends come from.
func (s *LBRegistrarSpec) Sources() []Source {
	set, weight := string(s.BackendSetName), s.Weight
	if len(s.Services) == 0 {
		return []Source{{Set: set, Weight: weight, Service: s.Service, Port: cmp.Or(s.Port, s.NodePort)}}
	}
	sources := make([]Source, len(s.Services))
	for i := range s.Services {
		service := &s.Services[i]
		sources[i] = Source{
			Set: cmp.Or(string(service.BackendSetName), set), Weight: cmp.Or(service.Weight, weight), Service: service,
		}
	}
	return sources
}

// SetNames returns the sets that the spec names, sorted.
func (s *LBRegistrarSpec) SetNames() []string {
	var names []string
	for _, source := range s.Sources() {
		names = append(names, source.Set)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NamesService reports whether the spec takes a port from the Service.
func (s *LBRegistrarSpec) NamesService(namespace, name string) bool {
	return slices.ContainsFunc(s.Sources(), func(source Source) bool {
		return source.Service != nil && source.Service.Namespace == namespace && source.Service.Name == name
	})
}

// TargetsPodsOf reports whether the spec registers the Service's pods.
func (s *LBRegistrarSpec) TargetsPodsOf(namespace, name string) bool {
	return slices.ContainsFunc(s.Sources(), func(source Source) bool {
		return source.TargetsPods() && source.Service.Namespace == namespace && source.Service.Name == name
	})
}

// UsesPods reports whether the source's pods are backends, by the spec or until the nodes have replaced them.
func (r *LBRegistrar) UsesPods(source Source) bool {
	return source.TargetsPods() || source.Service != nil && slices.Contains(r.Status.PodServices, source.Service.Key())
}

// BalancerIDs returns the balancers that the spec names.
func (s *LBRegistrarSpec) BalancerIDs() []string {
	if s.Plugin != nil {
		return []string{s.Plugin.BalancerID()}
	}
	if s.HAProxy == nil {
		return []string{s.LoadBalancerID}
	}
	var ids []string
	for _, instance := range s.HAProxy.Instances {
		ids = append(ids, instance.Address)
	}
	return ids
}

// BalancerName returns what people call the balancer with the given id.
func (s *LBRegistrarSpec) BalancerName(id string) string {
	if s.HAProxy != nil {
		for _, instance := range s.HAProxy.Instances {
			if instance.Address == id {
				return instance.Name
			}
		}
	}
	return id
}

// DrainTimeout returns drain.timeout or its default.
func (s *LBRegistrarSpec) DrainTimeout() time.Duration {
	return durationOr(s.Drain.Timeout, defaultDrainTimeout)
}

// StallTimeout returns stalledAfter or its default.
func (s *LBRegistrarSpec) StallTimeout() time.Duration {
	return durationOr(s.StalledAfter, defaultStalledAfter)
}

// GateTimeout returns how long a new pod's readiness gate waits for the balancer.
func (s *LBRegistrarSpec) GateTimeout() time.Duration {
	return durationOr(s.StalledAfter, defaultGateTimeout)
}

// MinSize returns minBackends or its default.
func (s *LBRegistrarSpec) MinSize() int { return int(ptr.Deref(s.MinBackends, 1)) }

// MaxSize returns maxBackends, or a number that no set reaches.
func (s *LBRegistrarSpec) MaxSize() int { return int(ptr.Deref(s.MaxBackends, math.MaxInt32)) }

// Skips reports whether skipPhases names the phase.
func (s *LBRegistrarSpec) Skips(phase Phase) bool {
	return slices.Contains(s.SkipPhases, phase)
}

// StabilizeTime returns stabilizeFor, which is 0 by default.
func (g *ReadinessGate) StabilizeTime() time.Duration {
	return durationOr(g.StabilizeFor, 0)
}

// Suspended reports whether the spec or the annotation suspends the registrar.
func (r *LBRegistrar) Suspended() bool {
	_, annotated := r.Annotations[SuspendedAnnotation]
	return r.Spec.Suspend || annotated
}

// Writes reports whether the registrar changes its balancers when the cluster changes.
func (r *LBRegistrar) Writes() bool { return !r.Suspended() && !r.Spec.DryRun }

// BalancerIDs returns the balancers that the spec names, then the former ones
// that are still in the ledger.
func (r *LBRegistrar) BalancerIDs() []string {
	ids := r.Spec.BalancerIDs()
	if r.Ledger != nil {
		for _, record := range r.Ledger.Balancers {
			if !slices.Contains(ids, record.ID) {
				ids = append(ids, record.ID)
			}
		}
	}
	return ids
}

func durationOr(d *metav1.Duration, fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return d.Duration
}

// BelongsTo reports whether the registrar has only ever been synced by the given cluster.
func (r *LBRegistrar) BelongsTo(cluster types.UID) bool {
	if owner, ok := r.Annotations[ClusterAnnotation]; ok && owner != string(cluster) {
		return false
	}
	return r.Ledger == nil || r.Ledger.Cluster == cluster
}
