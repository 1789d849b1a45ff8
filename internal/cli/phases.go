package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

type phaseReport struct {
	Phase     v1alpha1.Phase `json:"phase"`
	Direction string         `json:"direction"`
	Meaning   string         `json:"meaning"`
}

var phases = []phaseReport{
	{v1alpha1.PhaseSelected, "joining", "it matches the registrar, has an address, and has no reason to leave"},
	{v1alpha1.PhaseReady, "joining", "the Node is Ready and passes every gate (can be skipped)"},
	{v1alpha1.PhaseRegistered, "joining", "a read of the balancer shows its backends"},
	{v1alpha1.PhaseHealthy, "joining", "they pass the balancer's own check (can be skipped)"},
	{v1alpha1.PhaseDraining, "leaving", "it gets no new connections, and open ones may finish"},
	{v1alpha1.PhaseDrained, "leaving", "the drain is over, and it stays registered at an operator's request"},
	{v1alpha1.PhaseDeregistering, "leaving", "its backends are being removed"},
	{v1alpha1.PhaseClean, "leaving", "no balancer holds it"},
}

type nodeReport struct {
	Node string `json:"node"`
	v1alpha1.NodeCleanStatus
}

func newPhases(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "phases [NODE]",
		Short: "List the phases, or show how far one node has come",
		Args:  cobra.MaximumNArgs(1),
	}
	o := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return render(cmd.OutOrStdout(), o, phases, printPhases)
		}
		client, err := c.installed(cmd.Context())
		if err != nil {
			return err
		}
		record, err := kube.Find(cmd.Context(), client.NodeCleans.Get, args[0])
		if err != nil {
			return err
		}
		if record == nil {
			return fmt.Errorf("there is no NodeClean %q: the node is deleted and clean, or lbreg is not running",
				args[0])
		}
		if outage := findOutage(cmd, client); outage != nil {
			say(cmd.ErrOrStderr(), "Warning: %s", outage.Describe(time.Now()))
		}
		return render(cmd.OutOrStdout(), o, nodeReport{record.Name, record.Status}, printProgress)
	}
	return cmd
}

func printPhases(w io.Writer, phases []phaseReport) error {
	t := newTable(w, "PHASE", "DIRECTION", "HOLDS WHEN")
	for _, p := range phases {
		t.row(string(p.Phase), p.Direction, p.Meaning)
	}
	return t.Flush()
}

func printProgress(w io.Writer, report nodeReport) error {
	if report.Phase == "" {
		// A node that no registrar selects never gets a status.
		say(w, "%s has no phase: either no registrar selects or holds it, or lbreg has not seen it yet. "+
			"lbreg status lists the backends.", report.Node)
		return nil
	}
	if len(report.Registrars) == 0 {
		say(w, "%s is Clean: no registrar selects or holds it.", report.Node)
		return nil
	}
	say(w, "%s is %s.", report.Node, report.Phase)
	t := newTable(w, "REGISTRAR", "PHASE", "STATE", "SINCE", "REASON")
	for _, progress := range report.Registrars {
		for _, step := range progress.Steps {
			since := duration.HumanDuration(time.Since(step.Since.Time)) + " ago"
			reason := strings.Trim(string(step.Reason)+": "+step.Message, ": ")
			t.row(progress.Name, string(step.Phase), string(step.State), since, reason)
		}
	}
	return t.Flush()
}
