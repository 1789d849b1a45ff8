package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// rules are one spec's verdicts on nodes, whatever the set.
type rules struct {
	spec     *v1alpha1.LBRegistrarSpec
	cluster  *snapshot.Snapshot
	selector labels.Selector
	gates    []gate
	// invalid is why the selector and the gates are unknown. The rest still holds.
	invalid error
}

// verdict is a reason with its particulars. The zero value means "no objection".
type verdict struct {
	reason  v1alpha1.Reason
	message string
}

func because(reason v1alpha1.Reason, format string, args ...any) verdict {
	return verdict{reason, fmt.Sprintf(format, args...)}
}

func newRules(spec *v1alpha1.LBRegistrarSpec, cluster *snapshot.Snapshot) *rules {
	r := &rules{spec: spec, cluster: cluster, selector: labels.Everything()}
	selector, err := Selector(spec)
	if err != nil {
		r.invalid = fmt.Errorf("fix spec.nodeSelector: %w", err)
		return r
	}
	if r.gates, r.invalid = newGates(spec); r.invalid == nil {
		r.selector = selector
	}
	return r
}

// Selector returns the spec's node selector, which matches every node if it is absent.
func Selector(spec *v1alpha1.LBRegistrarSpec) (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{}))
}

func (r *rules) selects(node *event.Node) bool { return r.selector.Matches(labels.Set(node.Labels)) }

// dismissal is why a node should be in none of the sets, readiness aside.
// Reasons that end in its deletion come first, so that they override a request
// to keep it registered.
func (r *rules) dismissal(node *event.Node) verdict {
	if node.Deleting {
		return verdict{v1alpha1.ReasonNodeDeleting, "the Node is being deleted"}
	}
	for _, taint := range node.Taints {
		if slices.Contains(snapshot.ScaleDownTaints, taint) || slices.Contains(r.spec.Drain.Taints, taint) {
			return because(v1alpha1.ReasonTainted, "the Node has the taint %s", taint)
		}
	}
	switch {
	case !r.selects(node):
		return because(v1alpha1.ReasonNotSelected, "the Node does not match nodeSelector %s", r.selector)
	case node.Excluded && !r.spec.IgnoreExcludeLabel:
		return verdict{v1alpha1.ReasonExcluded, "the Node has the label node.kubernetes.io/exclude-from-external-load-balancers"}
	case node.Drain != nil:
		return verdict{v1alpha1.ReasonDrainRequested, "an operator asked for the node to drain"}
	case node.Cordoned && r.spec.Drain.OnCordon:
		return verdict{v1alpha1.ReasonCordoned, "the Node is cordoned, and drain.onCordon is set"}
	}
	return verdict{}
}

// address returns the node's first address of the wanted type and family.
func (r *rules) address(node *event.Node, setFamily provider.Family) (netip.Addr, verdict) {
	kind := cmp.Or(r.spec.AddressType, v1alpha1.InternalIP)
	family := cmp.Or(provider.Family(r.spec.IPFamily), setFamily)
	var fallback netip.Addr
	for _, candidate := range node.Addresses {
		addr, err := netip.ParseAddr(candidate.Address)
		switch {
		case err != nil || candidate.Type != kind:
		case addr.Is4() == (family != provider.IPv6):
			return addr, verdict{}
		case family == "" && !fallback.IsValid():
			fallback = addr
		}
	}
	if fallback.IsValid() {
		return fallback, verdict{}
	}
	return netip.Addr{}, because(v1alpha1.ReasonNoAddress, "the Node has no %s %s address; check addressType and ipFamily", cmp.Or(family, "IP"), kind)
}

func (r *rules) newestByAddress(family provider.Family) map[netip.Addr]*event.Node {
	newest := map[netip.Addr]*event.Node{}
	for _, node := range r.cluster.Nodes {
		if addr, _ := r.address(node, family); newest[addr] == nil || node.Created.After(newest[addr].Created) {
			newest[addr] = node
		}
	}
	return newest
}

func hasAddress(node *event.Node, addr netip.Addr) bool {
	return slices.ContainsFunc(node.Addresses, func(a v1alpha1.NodeAddress) bool {
		parsed, err := netip.ParseAddr(a.Address)
		return err == nil && parsed == addr
	})
}
