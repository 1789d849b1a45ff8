package projection

import (
	"cmp"
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// holdsOf leaves out the times and messages, which change often and decide nothing.
func holdsOf(caches Caches, node *event.Node) (holds []event.Hold) {
	for _, object := range owned[v1alpha1.LBHold](caches.Holds, node.Name) {
		if object.Spec.NodeUID != node.UID {
			continue
		}
		hold := event.Hold{Request: object.Spec.Request, Requester: object.Spec.Requester}
		if object.Status.ReleasedAt != nil {
			hold.Released = object.Status.Reason
		}
		if pod := object.Spec.Pod; pod != nil {
			hold.Pod = pod.Key()
		}
		if pod := object.Spec.Pod; pod != nil && object.Status.DrainingSince != nil {
			for _, service := range pod.Services {
				hold.Drains = append(hold.Drains, snapshot.ServiceKey(pod.Namespace, service))
			}
		}
		holds = append(holds, hold)
	}
	slices.SortFunc(holds, func(a, b event.Hold) int { return cmp.Compare(a.Pod, b.Pod) })
	return holds
}
