package scenario

import (
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/sandbox"
)

// Tests number their nodes: node 1 is "n1", at 10.0.0.1.

// Name returns a numbered node's name.
func Name(n int) string { return "n" + strconv.Itoa(n) }

// IP returns a numbered node's address.
func IP(n int) string { return "10.0.0." + strconv.Itoa(n) }

// ScaleDown is cluster-autoscaler's taint.
var ScaleDown = sandbox.WithTaint("ToBeDeletedByClusterAutoscaler")

// Untainted lifts every taint.
func Untainted(node *corev1.Node) { node.Spec.Taints = nil }

// Addresses replaces a node's addresses with these internal ones.
func Addresses(addresses ...string) sandbox.NodeOption {
	return func(node *corev1.Node) {
		node.Status.Addresses = nil
		for _, address := range addresses {
			sandbox.WithAddress(corev1.NodeInternalIP, address)(node)
		}
	}
}

// AddNode creates a Ready node.
func (w *World) AddNode(n int, options ...sandbox.NodeOption) *corev1.Node {
	w.Helper()
	node, err := w.Rig.CreateNode(w.Context(), Name(n), IP(n), options...)
	w.Must(err)
	return node
}

// EditNode changes a node's metadata, spec or status.
func (w *World) EditNode(n int, edit sandbox.NodeOption) {
	w.Helper()
	nodes := w.Kube.CoreV1().Nodes()
	// lbreg annotates nodes meanwhile, so each half may need a second try.
	_, err := kube.Edit(w.Context(), nodes, Name(n), func(node *corev1.Node) {
		status := *node.Status.DeepCopy()
		edit(node)
		node.Status = status
	})
	w.Must(err)
	_, err = kube.Edit(w.Context(), nodes, Name(n), func(node *corev1.Node) {
		edited := node.DeepCopy()
		edit(edited)
		node.Status = edited.Status
	}, "status")
	w.Must(err)
}

// DeleteNode deletes a node.
func (w *World) DeleteNode(n int) {
	w.Helper()
	w.Must(w.Kube.CoreV1().Nodes().Delete(w.Context(), Name(n), metav1.DeleteOptions{}))
}

// AwaitRecord waits until the node has a NodeClean that passes the check, and returns it.
func (w *World) AwaitRecord(n int, check func(*v1alpha1.NodeClean) error) (record *v1alpha1.NodeClean) {
	w.Helper()
	w.Eventually("the NodeClean of "+Name(n), func() (err error) {
		if record, err = w.Kube.NodeCleans.Get(w.Context(), Name(n), metav1.GetOptions{}); err != nil {
			return err
		}
		return check(record)
	})
	return record
}

// AwaitRecordOf waits until the node's NodeClean is that of this very machine.
func (w *World) AwaitRecordOf(n int, node *corev1.Node) *v1alpha1.NodeClean {
	w.Helper()
	return w.AwaitRecord(n, func(record *v1alpha1.NodeClean) error {
		if record.Spec.NodeUID != node.UID {
			return errors.New("it is another machine's")
		}
		return nil
	})
}

// AwaitPhase waits until the node's NodeClean shows the phase.
func (w *World) AwaitPhase(n int, phase v1alpha1.Phase) *v1alpha1.NodeClean {
	w.Helper()
	return w.AwaitRecord(n, func(record *v1alpha1.NodeClean) error {
		if record.Status.Phase != phase {
			return fmt.Errorf("its phase is %q, want %s: %+v", record.Status.Phase, phase, record.Status.Conditions)
		}
		return nil
	})
}

// AwaitNodeCondition is [World.AwaitCondition] for a NodeClean.
func (w *World) AwaitNodeCondition(n int, condition string, parts ...string) *v1alpha1.NodeClean {
	w.Helper()
	return w.AwaitRecord(n, func(record *v1alpha1.NodeClean) error {
		return shows(record.Status.Conditions, record.Generation, condition, parts)
	})
}

// AwaitNoRecord waits until the node has no NodeClean.
func (w *World) AwaitNoRecord(n int) {
	w.Helper()
	w.Eventually("the NodeClean of "+Name(n)+" to go", func() error {
		record, err := kube.Find(w.Context(), w.Kube.NodeCleans.Get, Name(n))
		if record != nil {
			return fmt.Errorf("it is %s: %+v", record.Status.Phase, record.Status.Conditions)
		}
		return err
	})
}
