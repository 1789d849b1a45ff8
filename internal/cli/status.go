package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/provider"
)

type registrarReport struct {
	Name       string                  `json:"name"`
	Phase      v1alpha1.RegistrarPhase `json:"phase"`
	Conditions []metav1.Condition      `json:"conditions"`
	Counts     v1alpha1.BackendCounts  `json:"counts"`
	Backends   []backendReport         `json:"backends"`
}

type backendReport struct {
	Balancer string          `json:"balancer"`
	Set      string          `json:"set"`
	Address  string          `json:"address"`
	Node     string          `json:"node,omitempty"`
	State    string          `json:"state"`
	Reason   v1alpha1.Reason `json:"reason,omitempty"`
}

func newStatus(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [REGISTRAR...]",
		Short: "List registrars and their backends, as last confirmed",
	}
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		_, registrars, err := c.registrars(cmd.Context(), names)
		if err != nil {
			return err
		}
		reports := []registrarReport{}
		for _, r := range registrars {
			reports = append(reports, reportOn(r))
		}
		return render(cmd.OutOrStdout(), o, reports, printStatus)
	}
	return cmd
}

func reportOn(r *v1alpha1.LBRegistrar) registrarReport {
	report := registrarReport{
		Name: r.Name, Phase: r.Status.Phase, Conditions: r.Status.Conditions,
		Counts: *cmp.Or(r.Status.Backends, &v1alpha1.BackendCounts{}), Backends: []backendReport{},
	}
	for _, id := range r.BalancerIDs() {
		for _, set := range r.Status.Ledger.Balancer(id).Sets {
			where := backendReport{Balancer: r.Spec.BalancerName(id), Set: set.Name}
			for _, b := range set.Backends {
				row := where
				row.Address, row.Node = b.Address, b.Node
				row.State, row.Reason = stateOf(b)
				report.Backends = append(report.Backends, row)
			}
			for _, address := range set.NotOursSample {
				row := where
				row.Address, row.State = address, "NotOurs"
				report.Backends = append(report.Backends, row)
			}
		}
	}
	return report
}

func stateOf(b v1alpha1.BackendRecord) (string, v1alpha1.Reason) {
	switch {
	case b.Refusal != nil:
		return "Refused", ""
	case b.Pending == v1alpha1.ActionRemove || !b.Registered && b.Leaving != "":
		return "Removing", b.Leaving
	case !b.Registered:
		return "Adding", ""
	case b.Held != "":
		return "Held", b.Held
	case b.Drained:
		return "Drained", b.Leaving
	case b.Leaving != "":
		return "Draining", b.Leaving
	case b.Standby:
		return "Standby", ""
	case provider.Health(b.Health) == provider.Healthy || provider.Health(b.Health) == provider.Unhealthy:
		return b.Health, ""
	}
	return "Registered", ""
}

func printStatus(w io.Writer, reports []registrarReport) error {
	if len(reports) == 0 {
		say(w, "There are no registrars. Preview one with: lbreg plan -f FILE")
		return nil
	}
	registrars := newTable(w, "REGISTRAR", "PHASE", "HEALTHY", "DRAINING", "NOT OURS", "STATUS")
	several := false
	for _, r := range reports {
		summary := "not synced yet: is lbreg running?"
		if synced := meta.FindStatusCondition(r.Conditions, v1alpha1.SyncedCondition); synced != nil {
			summary = synced.Reason + ": " + synced.Message
		}
		registrars.row(r.Name, string(r.Phase), fmt.Sprintf("%d/%d", r.Counts.Healthy, r.Counts.Wanted),
			strconv.Itoa(int(r.Counts.Draining)), strconv.Itoa(int(r.Counts.NotOurs)), summary)
		several = several || len(r.Backends) > 0 && r.Backends[0].Balancer != r.Backends[len(r.Backends)-1].Balancer
	}
	if err := registrars.Flush(); err != nil {
		return err
	}

	fmt.Fprintln(w)
	backends := newTable(w, "REGISTRAR", "SET", "BACKEND", "NODE", "STATE", "REASON")
	for _, r := range reports {
		for _, b := range r.Backends {
			if several {
				b.Set = b.Balancer + "/" + b.Set
			}
			backends.row(r.Name, b.Set, b.Address, b.Node, b.State, string(b.Reason))
		}
	}
	if err := backends.Flush(); err != nil {
		return err
	}
	for _, r := range reports {
		if degraded := meta.FindStatusCondition(r.Conditions, v1alpha1.DegradedCondition); degraded != nil {
			fmt.Fprintln(w)
			say(w, "Warning: %s: %s", r.Name, degraded.Message)
		}
	}
	return nil
}
