package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/event"
)

// DescribeHolds has a phrase for each hold that began, moved on or ended in the change.
func DescribeHolds(change event.NodeChange) []string {
	before, after := cmp.Or(change.Before, &event.Node{}).Holds, cmp.Or(change.After, &event.Node{}).Holds
	var p phrases
	for _, hold := range after {
		was, known := findHold(before, hold.Pod)
		p.add(!known, "%s by %s held", heldRequest(hold), hold.Requester)
		p.add(len(was.Drains) == 0 && len(hold.Drains) > 0, "drains for pod %s", hold.Pod)
		p.add(was.Released == "" && hold.Released != "", "%s released (%s)", heldRequest(hold), hold.Released)
	}
	for _, hold := range before {
		_, lasts := findHold(after, hold.Pod)
		p.add(!lasts, "hold on the %s ended", heldRequest(hold))
	}
	return p
}

func findHold(holds []event.Hold, pod string) (event.Hold, bool) {
	if i := slices.IndexFunc(holds, func(h event.Hold) bool { return h.Pod == pod }); i >= 0 {
		return holds[i], true
	}
	return event.Hold{}, false
}

func heldRequest(hold event.Hold) string {
	if hold.Pod == "" {
		return "eviction of its pods"
	}
	return strings.ToLower(string(hold.Request)) + " of pod " + hold.Pod
}

// drainsFor names the pods that a node drains for.
func drainsFor(node *event.Node) (pods []string) {
	for _, hold := range node.Holds {
		if len(hold.Drains) > 0 {
			pods = append(pods, hold.Pod)
		}
	}
	return pods
}
