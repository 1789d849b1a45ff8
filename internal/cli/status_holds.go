package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text/when"
)

type holdReport struct {
	Node string `json:"node"`
	// Pod is empty if the hold is for every eviction from the node.
	Pod       string               `json:"pod,omitempty"`
	Request   v1alpha1.HeldRequest `json:"request"`
	Requester string               `json:"requester"`
	Since     time.Time            `json:"since"`
	Deadline  time.Time            `json:"deadline"`
	Released  bool                 `json:"released"`
	Reason    v1alpha1.Reason      `json:"reason,omitempty"`
	Message   string               `json:"message,omitempty"`
}

// holdsOn returns the holds on the registrar's Services, and on the nodes that it has a backend for.
func holdsOn(r *v1alpha1.LBRegistrar, holds []*v1alpha1.LBHold) (reports []holdReport) {
	for _, h := range holds {
		report := holdReport{
			Node: h.Spec.Node, Request: h.Spec.Request, Requester: h.Spec.Requester,
			Since: h.Spec.Since.UTC(), Deadline: h.Spec.Deadline.UTC(),
			Released: h.Status.ReleasedAt != nil, Reason: h.Status.Reason, Message: h.Status.Message,
		}
		if pod := h.Spec.Pod; pod != nil {
			report.Pod = pod.Key()
		}
		if concerns(h, r) {
			reports = append(reports, report)
		}
	}
	slices.SortFunc(reports, func(a, b holdReport) int { return a.Since.Compare(b.Since) })
	return reports
}

func concerns(h *v1alpha1.LBHold, r *v1alpha1.LBRegistrar) bool {
	if pod := h.Spec.Pod; pod != nil {
		// A pod that has left its Service may still be a backend.
		for _, b := range r.Ledger.Backends() {
			if b.PodUID == pod.UID {
				return true
			}
		}
		return slices.ContainsFunc(pod.Services, func(name string) bool {
			return r.Spec.NamesService(pod.Namespace, name)
		})
	}
	// Once the node has drained it is in no ledger, and the hold is what keeps it out.
	if h.Status.ReleasedAt != nil {
		return r.Writes()
	}
	for _, b := range r.Ledger.Backends() {
		if b.NodeUID == h.Spec.NodeUID {
			return true
		}
	}
	return false
}

func printHolds(w io.Writer, reports []registrarReport) error {
	var holds []holdReport
	for _, r := range reports {
		for _, h := range r.Holds {
			if !slices.Contains(holds, h) {
				holds = append(holds, h)
			}
		}
	}
	if len(holds) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := newTable(w, "HELD", "NODE", "POD", "BY", "SINCE", "STATUS")
	for _, h := range holds {
		status := "waits"
		if h.Released {
			status = "released"
		}
		if h.Reason != "" {
			status += fmt.Sprintf(" (%s): %s", h.Reason, h.Message)
		}
		t.row(string(h.Request), h.Node, cmp.Or(h.Pod, "all"), h.Requester, when.Format(h.Since), status)
	}
	return t.Flush()
}
