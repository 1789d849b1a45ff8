package wake

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/plan"
)

// interest is the nodes that a registrar cares about.
type interest struct {
	*v1alpha1.LBRegistrar
	selector labels.Selector
	held     sets.Set[string]
}

func newInterest(r *v1alpha1.LBRegistrar) *interest {
	selector, err := plan.Selector(&r.Spec)
	if err != nil {
		selector = labels.Nothing()
	}
	return &interest{LBRegistrar: r, selector: selector}
}

func (i *interest) holds(name string) bool {
	if i.held == nil {
		i.held = sets.New[string]()
		for _, backend := range i.Status.Ledger.Backends() {
			i.held.Insert(backend.Node)
		}
	}
	return i.held.Has(name)
}

func (i *interest) covers(node *event.Node) bool {
	return node != nil && (i.selector.Matches(labels.Set(node.Labels)) || i.holds(node.Name))
}
