package target

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// DrainReason says why a node belongs in none of the registrar's sets, apart
// from readiness. A new reason to drain is one more case here.
//
// The first case that matches wins. Reasons that end with the node's deletion
// come first, so that they override a request to keep it registered.
func (r *Rules) DrainReason(node *event.Node) Reason {
	switch taint := r.DrainTaint(node); {
	case node.Deleting:
		return Because(v1alpha1.ReasonNodeDeleting, "the Node is being deleted")
	case taint != "":
		return Because(v1alpha1.ReasonTainted, "the Node has the taint %s", taint)
	case !r.Selects(node):
		return Because(v1alpha1.ReasonNotSelected, "the Node does not match nodeSelector %s", r.selector)
	case node.Excluded && !r.Spec.IgnoreExcludeLabel:
		return Because(v1alpha1.ReasonExcluded,
			"the Node has the label node.kubernetes.io/exclude-from-external-load-balancers")
	case node.Drain != nil:
		return Because(v1alpha1.ReasonDrainRequested, "%s asked for the node to drain", node.Drain.Requester())
	case node.ShuttingDown:
		return Because(v1alpha1.ReasonShuttingDown, "the node is shutting down, or is out of service")
	case node.Cordoned && node.Evicting():
		return Because(v1alpha1.ReasonEvicting, "the Node is cordoned, and its pods are being evicted")
	case node.Cordoned && r.Spec.Drain.OnCordon:
		return Because(v1alpha1.ReasonCordoned, "the Node is cordoned, and drain.onCordon is set")
	}
	return Reason{}
}

// DrainTaint returns the key of the node's first taint that drains it, or "".
func (r *Rules) DrainTaint(node *event.Node) string {
	for _, taint := range node.Taints {
		if isScaleDownTaint(taint) || slices.Contains(r.Spec.Drain.Taints, taint) {
			return taint
		}
	}
	return ""
}

// OnlyTaintedByKarpenter reports whether Karpenter's taint is the node's only reason to drain.
func (r *Rules) OnlyTaintedByKarpenter(node *event.Node) bool {
	if !slices.Contains(node.Taints, snapshot.KarpenterTaint) || node.Evicting() ||
		slices.Contains(r.Spec.Drain.Taints, snapshot.KarpenterTaint) {
		return false
	}
	untainted := *node
	untainted.Taints = slices.DeleteFunc(slices.Clone(node.Taints),
		func(key string) bool { return key == snapshot.KarpenterTaint })
	return r.DrainReason(&untainted).Code == ""
}

// DependsOnSpec reports whether an edit of the spec can cause this reason to
// drain. The safeguards against a mistaken edit hold only such drains.
func DependsOnSpec(reason v1alpha1.Reason, node *event.Node) bool {
	switch reason {
	case v1alpha1.ReasonNodeGone, v1alpha1.ReasonAddressChanged, v1alpha1.ReasonNodeDeleting,
		v1alpha1.ReasonDrainRequested, v1alpha1.ReasonShuttingDown,
		v1alpha1.ReasonEvicting, v1alpha1.ReasonPodLeaving,
		v1alpha1.ReasonPodGone, v1alpha1.ReasonPodTerminating, v1alpha1.ReasonPodNotReady:
		return false
	case v1alpha1.ReasonTainted:
		return !slices.ContainsFunc(node.Taints, isScaleDownTaint)
	default:
		return true
	}
}

func isScaleDownTaint(key string) bool { return slices.Contains(snapshot.ScaleDownTaints, key) }
