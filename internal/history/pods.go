package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
)

func describePod(change event.PodChange) string {
	a, b := change.Before, change.After
	var p phrases
	switch {
	case change.Gone:
		return "deleted or finished"
	case b == nil:
		return "deleted, or no longer selected"
	case a == nil:
		p.add(true, "appeared on node %s with %s", b.Node, podAddresses(b))
		a = &event.Pod{Addresses: b.Addresses, Services: b.Services}
	}
	p.flag(a.Ready, b.Ready, "containers ready", "containers not ready")
	p.add(!a.Terminating && b.Terminating, "terminating")
	p.members(a.Services, b.Services, "selected by %s", "no longer selected by %s")
	p.add(!slices.Equal(a.Addresses, b.Addresses), "now has %s, had %s", podAddresses(b), podAddresses(a))
	was, is := cmp.Or(a.Hold, &event.PodHold{}), cmp.Or(b.Hold, &event.PodHold{})
	p.add(a.Hold == nil && b.Hold != nil, "%s by %s held", strings.ToLower(string(is.Request)), is.Requester)
	p.add(a.Hold != nil && b.Hold == nil, "hold on its %s ended", strings.ToLower(string(was.Request)))
	p.add(!was.NoReplacement && is.NoReplacement, "no replacement is coming")
	return cmp.Or(p.String(), "changed")
}

func podAddresses(pod *event.Pod) string {
	node := &event.Node{}
	for _, addr := range pod.Addresses {
		node.Addresses = append(node.Addresses, v1alpha1.NodeAddress{Address: addr.String()})
	}
	return addresses(node)
}
