package plan

// bind finds the backend's node. A new node inherits nothing from a former machine at the address.
func (r *row) bind(s *backendSet) {
	next := &r.next
	switch {
	case s.shouldOwn(r):
		r.node = r.desired.Node
	case s.adopts(r):
		r.node = s.unwantedNode(r.address)
	default:
		r.node = s.Cluster.Machine(next.Node, next.NodeUID)
		return
	}
	if next.NodeUID != r.node.UID {
		next.Suspect, next.Refusal, next.Since, next.OutlivedNode = false, nil, nil, false
		if next.Registered {
			next.Since = s.stamp()
		}
	}
	next.Node, next.NodeUID = r.node.Name, r.node.UID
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
