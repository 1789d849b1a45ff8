package projection

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// projectNode returns what the scope asks about a Node itself.
func projectNode(node *Node, scope snapshot.Scope) *event.Node {
	n := &event.Node{
		Name: node.Name, UID: node.UID, Created: node.CreationTimestamp.UTC(),
		Addresses: node.addresses, InstanceID: node.instanceID,
		Ready: node.has(corev1.NodeReady), NetworkUnavailable: node.has(corev1.NodeNetworkUnavailable),
		Cordoned: node.cordoned, ShuttingDown: node.shuttingDown, Deleting: node.DeletionTimestamp != nil,
	}
	n.Zone, _ = node.label(corev1.LabelTopologyZone)
	// Karpenter sets the label to its own name, so only a plain "false" is no exclusion.
	if value, labelled := node.label(corev1.LabelNodeExcludeBalancers); labelled {
		excluded, err := strconv.ParseBool(value)
		n.Excluded = excluded || err != nil
	}
	for _, key := range scope.Labels {
		if value, ok := node.label(key); ok {
			if n.Labels == nil {
				n.Labels = map[string]string{}
			}
			n.Labels[key] = value
		}
	}
	for _, key := range scope.Taints {
		if slices.Contains(node.taints, key) {
			n.Taints = append(n.Taints, key)
		}
	}
	return n
}

// Addresses returns a node's IP addresses in its own order, each in one spelling.
func Addresses(node *corev1.Node) []v1alpha1.NodeAddress {
	var addresses []v1alpha1.NodeAddress
	for _, address := range node.Status.Addresses {
		addr, err := netip.ParseAddr(address.Address)
		if err == nil && addr.Zone() == "" && !addr.IsUnspecified() &&
			(address.Type == corev1.NodeInternalIP || address.Type == corev1.NodeExternalIP) {
			addresses = append(addresses,
				v1alpha1.NodeAddress{Type: v1alpha1.AddressType(address.Type), Address: addr.Unmap().String()})
		}
	}
	return limitAddresses(addresses)
}

// instanceID skips a providerID that is not an OCI instance's, as on k3s.
func instanceID(node *corev1.Node) string {
	providerID := strings.TrimPrefix(node.Spec.ProviderID, "oci://")
	for _, id := range []string{providerID, node.Annotations[v1alpha1.InstanceIDAnnotation]} {
		if strings.HasPrefix(id, "ocid1.instance.") && len(id) <= 255 {
			return id
		}
	}
	return ""
}

// addRequests copies an operator's requests, unless they were for an earlier machine of this name.
func addRequests(n, before *event.Node, record *v1alpha1.NodeClean, now time.Time) {
	if record == nil || record.Spec.NodeUID != n.UID {
		return
	}
	n.Drain = record.Spec.Drain
	switch retry := record.Spec.Retry; {
	case retry == nil:
	case before != nil && before.Retry != nil && equality.Semantic.DeepEqual(before.Retry.RetryRequest, *retry):
		n.Retry = before.Retry
	default:
		n.Retry = &event.Retry{RetryRequest: *retry, Seen: now}
	}
}

// changeType returns the type of event for a difference between two views of one machine, or "".
func changeType(a, b *event.Node) string {
	sameReading := func(x, y event.Reading) bool { return x.Probe == y.Probe && slices.Equal(x.Values, y.Values) }
	switch {
	case !equality.Semantic.DeepEqual(a.Drain, b.Drain) || !retriedAt(a).Equal(retriedAt(b)):
		return event.NodeCleanChanged
	case a.Ready != b.Ready || a.Cordoned != b.Cordoned || a.Deleting != b.Deleting || a.Excluded != b.Excluded ||
		a.NetworkUnavailable != b.NetworkUnavailable || a.ShuttingDown != b.ShuttingDown ||
		a.InstanceID != b.InstanceID || a.Zone != b.Zone || !slices.Equal(a.Addresses, b.Addresses) ||
		!maps.Equal(a.Labels, b.Labels) || !slices.Equal(a.Taints, b.Taints) ||
		!slices.EqualFunc(a.Readings, b.Readings, sameReading):
		return event.NodeChanged
	case !slices.Equal(a.Endpoints, b.Endpoints):
		return event.EndpointsChanged
	case !equality.Semantic.DeepEqual(a.Holds, b.Holds):
		return event.HoldChanged
	}
	return ""
}

func retriedAt(n *event.Node) time.Time { return cmp.Or(n.Retry, &event.Retry{}).Seen }

// within returns the node with only the facts that are in scope.
func within(n *event.Node, scope snapshot.Scope) *event.Node {
	cut := *n
	cut.Labels = maps.Clone(n.Labels)
	maps.DeleteFunc(cut.Labels, func(key, _ string) bool { return !slices.Contains(scope.Labels, key) })
	cut.Taints = slices.DeleteFunc(slices.Clone(n.Taints), func(key string) bool {
		return !slices.Contains(scope.Taints, key)
	})
	cut.Readings = slices.DeleteFunc(slices.Clone(n.Readings), func(r event.Reading) bool {
		return !slices.Contains(scope.Probes, r.Probe)
	})
	cut.Endpoints = slices.DeleteFunc(slices.Clone(n.Endpoints), func(key string) bool {
		service, _, _ := strings.Cut(key, ":")
		return !slices.Contains(scope.Endpoints, service)
	})
	return &cut
}
