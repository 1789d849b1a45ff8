package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/provider"
)

type registrarReport struct {
	Name       string                  `json:"name"`
	Phase      v1alpha1.RegistrarPhase `json:"phase"`
	Conditions []metav1.Condition      `json:"conditions"`
	Counts     v1alpha1.BackendCounts  `json:"counts"`
	Backends   []backendReport         `json:"backends"`
	// Holds are the evictions and deletions that wait for its backends.
	Holds []holdReport `json:"holds,omitempty"`
	// Outage is set if nothing keeps the rest up to date.
	Outage *election.Outage `json:"outage,omitempty"`
}

type backendReport struct {
	Balancer string          `json:"balancer"`
	Set      string          `json:"set"`
	Address  string          `json:"address"`
	Node     string          `json:"node,omitempty"`
	Pod      string          `json:"pod,omitempty"`
	PodUID   types.UID       `json:"podUID,omitempty"`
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
		client, err := c.installed(cmd.Context())
		if err != nil {
			return err
		}
		registrars, _, err := client.ListRegistrars(cmd.Context())
		if err != nil {
			return err
		}
		if registrars, err = pick(registrars, names); err != nil {
			return err
		}
		holds, err := client.ListHolds(cmd.Context())
		if err != nil {
			return err
		}
		outage := findOutage(cmd, client)
		reports := []registrarReport{}
		for _, r := range registrars {
			report := reportOn(r, outage)
			report.Holds = holdsOn(r, holds)
			reports = append(reports, report)
		}
		return render(cmd.OutOrStdout(), o, reports, printStatus)
	}
	return cmd
}

// findOutage returns nil if lbreg is running. If it cannot tell, it also warns.
func findOutage(cmd *cobra.Command, client *kube.Client) *election.Outage {
	outage, err := election.FindOutage(cmd.Context(), client, "")
	if err != nil {
		say(cmd.ErrOrStderr(), "Warning: %v", err)
	}
	return outage
}

func reportOn(r *v1alpha1.LBRegistrar, outage *election.Outage) registrarReport {
	report := registrarReport{
		Name: r.Name, Phase: r.Status.Phase, Conditions: r.Status.Conditions,
		Counts: ledger.Count(r), Backends: []backendReport{},
	}
	if outage != nil {
		report.markUnknown(outage)
	}
	for _, id := range r.BalancerIDs() {
		record := r.Ledger.Balancer(id)
		outdated := ledger.Outdated(r, &record)
		if outage != nil {
			outdated = v1alpha1.ReasonNotRunning
		}
		for _, set := range record.Sets {
			where := backendReport{Balancer: r.Spec.BalancerName(id), Set: set.Name}
			for _, b := range set.Backends {
				row := where
				row.Address, row.Node, row.Pod, row.PodUID = b.Address, b.Node, b.Pod, b.PodUID
				row.State, row.Reason = describeBackend(&b, outdated)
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

// markUnknown replaces what is only known while lbreg runs.
func (report *registrarReport) markUnknown(outage *election.Outage) {
	report.Outage, report.Phase = outage, "UNKNOWN"
	report.Counts.Healthy, report.Counts.Unknown = 0, report.Counts.Registered
	for _, conditionType := range []string{v1alpha1.ReadyCondition, v1alpha1.SyncedCondition} {
		meta.SetStatusCondition(&report.Conditions, metav1.Condition{
			Type: conditionType, Status: metav1.ConditionUnknown, LastTransitionTime: metav1.NewTime(outage.Since),
			Reason: string(v1alpha1.ReasonNotRunning), Message: outage.Describe(time.Now()),
		})
	}
}

// describeBackend adds to a backend's state what a person needs next: why it is stuck, or its health.
func describeBackend(b *v1alpha1.BackendRecord, outdated v1alpha1.Reason) (string, v1alpha1.Reason) {
	switch state, health := ledger.StateOf(b), provider.Health(b.Health); {
	case b.Refusal != nil:
		return "Refused", b.Leaving
	case state == ledger.Joining:
		return "Adding", ""
	case b.Held != "" && state != ledger.Removing:
		return "Held", b.Held
	case state != ledger.Serving:
		return string(state), b.Leaving
	case outdated != "":
		return "Unknown", outdated
	case b.Standby:
		return "Standby", ""
	case health == provider.Healthy || health == provider.Unhealthy:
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
	several, hasPods := false, false
	for _, r := range reports {
		summary := "not synced yet"
		if synced := meta.FindStatusCondition(r.Conditions, v1alpha1.SyncedCondition); synced != nil {
			summary = synced.Reason + ": " + synced.Message
		}
		registrars.row(r.Name, string(r.Phase), fmt.Sprintf("%d/%d", r.Counts.Healthy, r.Counts.Wanted),
			strconv.Itoa(int(r.Counts.Draining)), strconv.Itoa(int(r.Counts.NotOurs)), summary)
		hasPods = hasPods || slices.ContainsFunc(r.Backends, func(b backendReport) bool { return b.Pod != "" })
		several = several || len(r.Backends) > 0 && r.Backends[0].Balancer != r.Backends[len(r.Backends)-1].Balancer
	}
	if err := registrars.Flush(); err != nil {
		return err
	}

	fmt.Fprintln(w)
	backends := newTable(w, slices.Concat([]string{"REGISTRAR", "SET", "BACKEND"}, withPod(hasPods, "NODE", "POD"),
		[]string{"STATE", "REASON"})...)
	for _, r := range reports {
		for _, b := range r.Backends {
			if several {
				b.Set = b.Balancer + "/" + b.Set
			}
			backends.row(slices.Concat([]string{r.Name, b.Set, b.Address}, withPod(hasPods, b.Node, b.Pod),
				[]string{b.State, string(b.Reason)})...)
		}
	}
	if err := backends.Flush(); err != nil {
		return err
	}
	if err := printHolds(w, reports); err != nil {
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
