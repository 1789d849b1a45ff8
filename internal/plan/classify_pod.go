package plan

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
)

// podIsGone reports whether the backend is recorded for a pod that was deleted, or has finished.
func (s *backendSet) podIsGone(r *row) bool { return r.isPod() && s.Cluster.PodIsGone(r.next.PodUID) }

// podAddressLost is set if the backend's address is no longer its pod's. Any new pod may get it next.
func podAddressLost(s *backendSet, r *row) (why target.Reason, cause string) {
	switch pod := s.Cluster.Pod(r.next.Pod, r.next.PodUID); {
	case s.podIsGone(r):
		return target.Because(v1alpha1.ReasonPodGone, "the pod was deleted, or has finished"),
			s.Cluster.Departed[r.next.PodUID]
	case pod != nil && !slices.Contains(pod.Addresses, r.address.Addr()):
		return target.Because(v1alpha1.ReasonAddressChanged, "the pod no longer has this address"), pod.Cause
	}
	return target.Reason{}, ""
}

// whyPodUndesired is [whyUndesired] for the backend of a pod, in a set that the spec names.
func whyPodUndesired(s *backendSet, r *row) (why target.Reason, cause string) {
	if r.pod == nil {
		return target.Reason{}, ""
	}
	switch why := cmp.Or(s.rules.PodDrainReason(r.pod, r.node, s.Now), s.desired.Skipped[r.pod.UID]); why.Code {
	case "":
	case v1alpha1.ReasonPodTerminating, v1alpha1.ReasonPodLeaving, v1alpha1.ReasonPodNotReady,
		v1alpha1.ReasonNoPort, v1alpha1.ReasonNoAddress:
		return why, r.pod.Cause
	default:
		return why, r.node.Cause
	}
	ports := s.desired.Ports
	switch {
	case !s.active() || len(ports.Unknown) > 0:
		return target.Reason{}, ""
	case s.overLimit[r.address] != nil:
		return target.OverCapacity, ""
	case slices.ContainsFunc(ports.Pods, func(p target.PodPort) bool { return p.Selects(r.pod) }):
		return target.Because(v1alpha1.ReasonReplaced, "the pod's port or chosen address has changed"), r.pod.Cause
	case len(ports.Known) > 0 && (len(ports.Pods) == 0 || s.unconfirmed()):
		return target.Because(v1alpha1.ReasonTargetTypeChanged, "the spec now registers nodes in place of pods"),
			s.registrarCause()
	}
	return target.Because(v1alpha1.ReasonNotSelected, "no Service of the set selects the pod"), r.pod.Cause
}
