package projection

import (
	"slices"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/target"
)

// manyNodes is how many events about nodes take long enough to log that their order matters.
const manyNodes = 256

// putCausesFirst sets [Delta.Causes]. A first start adds every node, and no write should wait until all are logged.
// Only additions move, so each node's events stay in order.
func (s *step) putCausesFirst(registrars []*v1alpha1.LBRegistrar) {
	if s.Causes = len(s.Events); len(s.Nodes) < manyNodes {
		return
	}
	covered := target.CoveredBy(registrars)
	var causes, others []Unsent
	for i, e := range s.Events {
		// The events about nodes come first, in the order of their deltas.
		if i < len(s.Nodes) && s.Nodes[i].Before == nil && !covered(s.Nodes[i].After) {
			others = append(others, e)
		} else {
			causes = append(causes, e)
		}
	}
	s.Events, s.Causes = slices.Concat(causes, others), len(causes)
}
