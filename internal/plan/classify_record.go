package plan

import (
	"cmp"

	"github.com/lbreg/lbreg/event"
)

// bind finds the backend's node and pod. A new one inherits nothing from a former one at the address.
func (r *row) bind(s *backendSet) {
	next := &r.next
	switch {
	case s.shouldOwn(r):
		r.node, r.pod = r.desired.Node, r.desired.Pod
	case s.adopts(r):
		r.node, r.pod = s.unwanted(r.address).Node, s.unwanted(r.address).Pod
	default:
		r.node, r.pod = s.Cluster.Machine(next.Node, next.NodeUID), s.Cluster.Pod(next.Pod, next.PodUID)
		if r.pod == nil || s.Cluster.Node(r.pod.Node) == nil {
			return
		}
		r.node = s.Cluster.Node(r.pod.Node) // A pod outlives a Node that is deleted and made again.
	}
	former, pod := next.OwnerUID(), cmp.Or(r.pod, &event.Pod{})
	next.Node, next.NodeUID, next.Pod, next.PodUID = r.node.Name, r.node.UID, pod.Name, pod.UID
	if next.OwnerUID() != former {
		next.Suspect, next.Refusal, next.Since, next.OutlivedNode = false, nil, nil, false
		if next.Registered {
			next.Since = s.stamp()
		}
	}
}

// markStaying clears every trace of leaving. The drain's start stays until a read
// shows the flag gone, so that the backend does not count as serving too soon.
func (r *row) markStaying(s *backendSet) {
	next := &r.next
	if next.Leaving != "" && next.Registered {
		next.Since = s.stamp()
	}
	next.Leaving, next.Cause, next.Held, next.Drained, next.OutlivedNode = "", "", "", false, false
	if !r.drainIsOurs() {
		next.DrainStart = nil
	}
}

// markLeaving records the reason and its cause when they first apply. Later
// events about the node are not why it left.
func (r *row) markLeaving(s *backendSet) {
	next := &r.next
	if next.Leaving == "" {
		// A drain that was being cancelled starts again, since its flag may have been off.
		next.Since, next.DrainStart = s.stamp(), nil
	}
	if next.Leaving != r.reason.Code {
		next.Leaving, next.Cause = r.reason.Code, r.cause
	}
	next.Held, r.cause = "", next.Cause
}
