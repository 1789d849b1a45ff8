package projection

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Node is a Node as the cache holds it. Any label may be asked about later, so
// all are kept; but nodes repeat each other's, so each is stored once.
type Node struct {
	metav1.ObjectMeta
	labels, annotations []unique.Handle[pair]
	conditions          []unique.Handle[condition]
	taints              []string
	addresses           []v1alpha1.NodeAddress
	instanceID          string
	cordoned            bool
	shuttingDown        bool
}

type pair struct{ key, value string }

// condition has no times, so that a heartbeat does not change it.
type condition struct {
	kind   corev1.NodeConditionType
	status corev1.ConditionStatus
	reason string
}

// trimNode keeps what a projection can use of a Node.
func trimNode(node *corev1.Node) *Node {
	n := &Node{
		ObjectMeta: identity(node.ObjectMeta), labels: intern(node.Labels), annotations: intern(node.Annotations),
		addresses: Addresses(node), instanceID: instanceID(node), cordoned: node.Spec.Unschedulable,
		shuttingDown: isShuttingDown(node),
	}
	for _, c := range node.Status.Conditions {
		n.conditions = append(n.conditions, unique.Make(condition{c.Type, c.Status, c.Reason}))
	}
	for _, taint := range node.Spec.Taints {
		n.taints = append(n.taints, taint.Key)
	}
	return n
}

func intern(values map[string]string) []unique.Handle[pair] {
	pairs := make([]unique.Handle[pair], 0, len(values))
	for key, value := range values {
		pairs = append(pairs, unique.Make(pair{key, value}))
	}
	slices.SortFunc(pairs, func(a, b unique.Handle[pair]) int { return cmp.Compare(a.Value().key, b.Value().key) })
	return pairs
}

// Same reports whether two versions differ only as a heartbeat makes them.
func (n *Node) Same(other *Node) bool {
	return n.UID == other.UID && (n.DeletionTimestamp == nil) == (other.DeletionTimestamp == nil) &&
		n.instanceID == other.instanceID && n.cordoned == other.cordoned && n.shuttingDown == other.shuttingDown &&
		slices.Equal(n.labels, other.labels) && slices.Equal(n.annotations, other.annotations) &&
		slices.Equal(n.conditions, other.conditions) && slices.Equal(n.taints, other.taints) &&
		slices.Equal(n.addresses, other.addresses)
}

func (n *Node) label(key string) (value string, ok bool) {
	i, ok := slices.BinarySearchFunc(n.labels, key, func(p unique.Handle[pair], key string) int {
		return cmp.Compare(p.Value().key, key)
	})
	if !ok {
		return "", false
	}
	return n.labels[i].Value().value, true
}

// Annotated reports whether the Node has the annotation.
func (n *Node) Annotated(key string) bool {
	return slices.ContainsFunc(n.annotations, func(p unique.Handle[pair]) bool { return p.Value().key == key })
}

// has reports whether the condition is True.
func (n *Node) has(kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(n.conditions, func(c unique.Handle[condition]) bool {
		return c.Value().kind == kind && c.Value().status == corev1.ConditionTrue
	})
}

// isShuttingDown looks for the three signs of a shutdown. A control plane outage causes none of them.
func isShuttingDown(node *corev1.Node) bool {
	isOff := func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService || t.Key == "node.cloudprovider.kubernetes.io/shutdown"
	}
	// The kubelet says it only in the message, which may list other errors too.
	announces := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse &&
			strings.Contains(c.Message, "node is shutting down")
	}
	return slices.ContainsFunc(node.Spec.Taints, isOff) || slices.ContainsFunc(node.Status.Conditions, announces)
}

// gateable returns the Node as far as a readiness gate can read it.
func (n *Node) gateable() *corev1.Node {
	expand := func(pairs []unique.Handle[pair]) map[string]string {
		values := make(map[string]string, len(pairs))
		for _, p := range pairs {
			values[p.Value().key] = p.Value().value
		}
		return values
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: expand(n.labels), Annotations: expand(n.annotations)}}
	for _, handle := range n.conditions {
		c := handle.Value()
		node.Status.Conditions = append(node.Status.Conditions,
			corev1.NodeCondition{Type: c.kind, Status: c.status, Reason: c.reason})
	}
	return node
}
