package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeOption changes a Node that is being built.
type NodeOption func(*corev1.Node)

// Node returns a Ready node whose InternalIP is ip.
func Node(name, ip string, opts ...NodeOption) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}},
			Conditions: []corev1.NodeCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
			},
		},
	}
	for _, opt := range opts {
		opt(node)
	}
	return node
}

// CreateNode creates a [Node], status and all.
func (c *Cluster) CreateNode(ctx context.Context, name, ip string, opts ...NodeOption) (*corev1.Node, error) {
	return c.Client.CoreV1().Nodes().Create(ctx, Node(name, ip, opts...), metav1.CreateOptions{})
}

// NotReady makes the node's Ready condition false.
func NotReady() NodeOption {
	return func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse }
}

// WithLabel sets a label.
func WithLabel(key, value string) NodeOption {
	return func(n *corev1.Node) { n.Labels[key] = value }
}

// WithTaint adds a NoSchedule taint.
func WithTaint(key string) NodeOption {
	return func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

// WithAddress adds an address after the first.
func WithAddress(kind corev1.NodeAddressType, address string) NodeOption {
	return func(n *corev1.Node) {
		n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Type: kind, Address: address})
	}
}
