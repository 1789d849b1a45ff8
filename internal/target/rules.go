// Package target decides which nodes and pods a registrar's spec calls for, and at which
// address and port. It reads only the spec and the snapshot.
package target

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// Reason is a stable code with a message for people. The zero value is no reason.
type Reason struct {
	Code    v1alpha1.Reason
	Message string
}

// Because returns a reason with a formatted message.
func Because(code v1alpha1.Reason, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Rules applies one spec to the nodes and pods of one snapshot.
type Rules struct {
	Spec *v1alpha1.LBRegistrarSpec
	// Invalid is set if the selector or a gate cannot be parsed. Rules that need
	// neither still apply.
	Invalid error

	cluster  *snapshot.Snapshot
	selector labels.Selector
	gates    []gate
}

// NewRules parses the spec's selector and gates.
func NewRules(spec *v1alpha1.LBRegistrarSpec, cluster *snapshot.Snapshot) *Rules {
	r := &Rules{Spec: spec, cluster: cluster, selector: labels.Everything()}
	selector, err := Selector(spec)
	if err != nil {
		r.Invalid = fmt.Errorf("fix spec.nodeSelector: %w", err)
		return r
	}
	if r.gates, r.Invalid = newGates(spec); r.Invalid == nil {
		r.selector = selector
	}
	return r
}

// Selector returns the spec's node selector, which matches every node if it is absent.
func Selector(spec *v1alpha1.LBRegistrarSpec) (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{}))
}

// Selects reports whether the node matches spec.nodeSelector.
func (r *Rules) Selects(node *event.Node) bool { return r.selector.Matches(labels.Set(node.Labels)) }

// CoveredBy returns a test of whether any of the registrars selects a node, or has it in its ledger.
func CoveredBy(registrars []*v1alpha1.LBRegistrar) func(*event.Node) bool {
	// Many registrars share a few selectors.
	selectors, listed := map[string]labels.Selector{}, sets.New[string]()
	for _, r := range registrars {
		if selector, err := Selector(&r.Spec); err == nil {
			selectors[selector.String()] = selector
		}
		for _, backend := range r.Ledger.Backends() {
			listed.Insert(backend.Node)
		}
	}
	return func(node *event.Node) bool {
		for _, selector := range selectors {
			if selector.Matches(labels.Set(node.Labels)) {
				return true
			}
		}
		return listed.Has(node.Name)
	}
}
