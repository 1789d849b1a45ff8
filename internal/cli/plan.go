package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/internal/cli/preview"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/internal/server"
)

func newPlan(c *cluster) *cobra.Command {
	var files []string
	var exitCode bool
	cmd := &cobra.Command{
		Use:   "plan [REGISTRAR...]",
		Short: "Show what registrars would add, drain and remove, and change nothing",
		Long: `Show what registrars would add, drain and remove, and why.

It only reads: nodes, Services, pods, the credentials' Secret and the balancer.
With -f, lbreg need not be installed. A plugin or hook is called over NATS.

These actions change nothing: keep (in the set, and stays), hold (a change has
to wait), skip (a node or pod is not added) and ignore (not lbreg's backend).`,
		Example:     "  lbreg plan -f registrar.yaml\n  kustomize build . | lbreg plan -f - --exit-code",
		Annotations: map[string]string{compares: ""},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil,
		"plan as if this YAML or JSON file were applied (- for stdin)")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false,
		"exit with 1 if there are changes, 0 if there are none, and 2 on an error")
	o, nats := addOutput(cmd), addNATS(cmd, c)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		reports, err := makePlans(cmd, c, nats, files, names)
		if err == nil {
			err = render(cmd.OutOrStdout(), o, reports, printPlans)
		}
		if err == nil && slices.ContainsFunc(reports, (*preview.Report).Failed) {
			err = errors.New("a registrar would not become Ready, or could not add a backend; the plan says why")
		}
		switch {
		case !exitCode && err != nil:
			return &exitError{1, err}
		case exitCode && err == nil && slices.ContainsFunc(reports, differs):
			return &exitError{code: 1}
		}
		return err
	}
	return cmd
}

func differs(report *preview.Report) bool {
	return slices.ContainsFunc(report.Sets, func(s preview.Set) bool { return len(s.Changes)+len(s.Held) > 0 })
}

func makePlans(cmd *cobra.Command, c *cluster, nats *natsServer, files, names []string) ([]*preview.Report, error) {
	drafts, err := manifest.Load(files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	settings, err := server.LoadSettings()
	if err != nil {
		return nil, err
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	stored, _, err := client.ListRegistrars(cmd.Context())
	if err != nil {
		return nil, client.Unreachable(err)
	}
	all, chosen := preview.Apply(stored, drafts, time.Now())
	if len(files) == 0 {
		chosen = all
	}
	if chosen, err = pick(chosen, names); err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, errors.New("the cluster has no registrars: give one with -f FILE")
	}
	opener := providers.NewOpener(client, c.namespaceOr(cmd.Context(), settings.Namespace), settings.OciEndpoint)
	var disconnect func()
	opener.Plugins, disconnect = nats.plugins(cmd)
	defer disconnect()
	return preview.Plan(cmd.Context(), client, opener, chosen, all)
}

func printPlans(w io.Writer, reports []*preview.Report) error {
	counts := map[v1alpha1.Action]int{}
	held := 0
	for _, report := range reports {
		say(w, "%s at %s", report.Registrar, report.Balancer)
		if err := printSets(w, report.Sets); err != nil {
			return err
		}
		for _, set := range report.Sets {
			held += len(set.Held)
			for _, change := range set.Changes {
				counts[change.Action]++
			}
		}
		if report.Error != "" {
			say(w, "  Error: %s", report.Error)
		}
		for _, notice := range report.Notices {
			say(w, "  %s: %s", notice.Severity, notice.Message)
		}
		fmt.Fprintln(w)
	}
	say(w, "Plan: %d to add, %d to update, %d to drain, %d to remove, %d held.",
		counts[v1alpha1.ActionAdd], counts[v1alpha1.ActionUpdate]+counts[v1alpha1.ActionUndrain],
		counts[v1alpha1.ActionDrain], counts[v1alpha1.ActionRemove], held)
	return nil
}

func printSets(w io.Writer, sets []preview.Set) error {
	if len(sets) == 0 {
		return nil
	}
	hasPods := slices.ContainsFunc(sets, preview.Set.HasPods)
	t := newTable(w, slices.Concat([]string{"  SET", "ACTION", "BACKEND"}, withPod(hasPods, "NODE", "POD"),
		[]string{"WHY"})...)
	for _, set := range sets {
		row := func(action string, n plan.Note) {
			t.row(slices.Concat([]string{"  " + set.Name, action, n.Address}, withPod(hasPods, n.Node, n.Pod),
				[]string{string(n.Reason) + ": " + n.Message})...)
		}
		for _, c := range set.Changes {
			action := strings.ToLower(string(c.Action))
			if c.Action == v1alpha1.ActionDrain && c.Reason != v1alpha1.ReasonDrainRequested {
				action = "drain, remove"
			}
			row(action, plan.Note{Node: c.Node, Pod: c.Pod, Address: c.Address, Reason: c.Reason, Message: c.Message})
		}
		for _, note := range set.Held {
			row("hold", note)
		}
		for _, note := range set.Kept {
			row("keep", note)
		}
		for _, note := range set.Skipped {
			row("skip", note)
		}
		for _, address := range set.NotOurs {
			const message = "no registrar owns it, so it stays in the set"
			row("ignore", plan.Note{Address: address, Reason: v1alpha1.ReasonNotOurs, Message: message})
		}
	}
	return t.Flush()
}
