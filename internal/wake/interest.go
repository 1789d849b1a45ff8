package wake

import (
	"net"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/internal/target"
)

// interest is the nodes and pods that a registrar cares about.
type interest struct {
	*v1alpha1.LBRegistrar
	selector    labels.Selector
	podServices []string
	// held has the names and IP addresses of the nodes and pods in its ledger.
	held sets.Set[string]
}

func newInterest(r *v1alpha1.LBRegistrar) *interest {
	selector, err := target.Selector(&r.Spec)
	if err != nil {
		selector = labels.Nothing()
	}
	return &interest{LBRegistrar: r, selector: selector, podServices: snapshot.PodServices(r)}
}

func (i *interest) holds(nameOrAddress string) bool {
	if i.held == nil {
		i.held = sets.New[string]()
		for _, backend := range i.Ledger.Backends() {
			ip, _, _ := net.SplitHostPort(backend.Address)
			i.held.Insert(backend.Node, backend.Owner(), ip)
		}
	}
	return i.held.Has(nameOrAddress)
}

// covers reports whether the registrar selects or holds the node.
func (i *interest) covers(node *event.Node) bool {
	return node != nil && (i.selector.Matches(labels.Set(node.Labels)) || i.holds(node.Name))
}

// dependsOn also counts any Node at the address of a backend, since that may be the machine now.
func (i *interest) dependsOn(node *event.Node) bool {
	held := func(a v1alpha1.NodeAddress) bool { return i.holds(a.Address) }
	return i.covers(node) || node != nil && slices.ContainsFunc(node.Addresses, held)
}

// coversPod reports whether the registrar registers the pods of one of its Services, or holds it.
func (i *interest) coversPod(pod *event.Pod) bool {
	return pod != nil && (i.holds(pod.Name) || slices.ContainsFunc(pod.Services, func(service string) bool {
		return slices.Contains(i.podServices, service)
	}))
}
