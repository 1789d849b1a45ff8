// Package preview runs the planner against the live cluster and balancers, and changes nothing.
package preview

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/providers"
)

// Report is what one registrar would do at one balancer.
type Report struct {
	Registrar string `json:"registrar"`
	Balancer  string `json:"balancer"`
	// Error is why there is no plan.
	Error   string            `json:"error,omitempty"`
	Sets    []Set             `json:"sets"`
	Notices []v1alpha1.Notice `json:"notices,omitempty"`
}

// Set is the plan for one backend set.
type Set struct {
	Name    string         `json:"name"`
	Changes []event.Change `json:"changes"`
	Kept    []plan.Note    `json:"kept,omitempty"`
	Held    []plan.Note    `json:"held,omitempty"`
	Skipped []plan.Note    `json:"skipped,omitempty"`
	NotOurs []string       `json:"notOurs,omitempty"`
}

// HasPods reports whether any of the set's rows is a pod's.
func (s Set) HasPods() bool {
	return slices.ContainsFunc(s.Changes, func(c event.Change) bool { return c.Pod != "" }) ||
		slices.ContainsFunc(slices.Concat(s.Kept, s.Held, s.Skipped), func(n plan.Note) bool { return n.Pod != "" })
}

// Failed reports whether the registrar would not become Ready, or could not add a node that joins later.
func (report *Report) Failed() bool {
	return report.Error != "" || slices.ContainsFunc(report.Notices, func(n v1alpha1.Notice) bool {
		return ledger.IsFailure(n) || n.Reason == v1alpha1.ReasonCannotAdd
	})
}

// Apply returns the registrars as they would be with the drafts applied, and the drafts among them.
func Apply(stored, drafts []*v1alpha1.LBRegistrar, now time.Time) (all, applied []*v1alpha1.LBRegistrar) {
	all = slices.Clone(stored)
	for _, draft := range drafts {
		i := slices.IndexFunc(all, func(r *v1alpha1.LBRegistrar) bool { return r.Name == draft.Name })
		if i < 0 {
			i = len(all)
			created := metav1.ObjectMeta{Name: draft.Name, CreationTimestamp: metav1.NewTime(now)}
			all = append(all, &v1alpha1.LBRegistrar{ObjectMeta: created})
		}
		r := all[i].DeepCopy()
		if !equality.Semantic.DeepEqual(r.Spec, draft.Spec) {
			r.Spec = draft.Spec
			r.Generation++
		}
		all[i], applied = r, append(applied, r)
	}
	return all, applied
}

// Plan returns a report for each balancer of the chosen registrars, which are among all.
func Plan(
	ctx context.Context, client *kube.Client, opener *providers.Opener, chosen, all []*v1alpha1.LBRegistrar,
) ([]*Report, error) {
	now := time.Now()
	cluster, err := projection.Take(ctx, client, all, now)
	if err != nil {
		return nil, err
	}
	foreign := func(r *v1alpha1.LBRegistrar) bool { return !r.BelongsTo(cluster.Cluster) }
	all = slices.DeleteFunc(slices.Clone(all), foreign)

	reports := []*Report{}
	var reads errgroup.Group
	reads.SetLimit(8)
	for _, r := range chosen {
		for _, id := range r.BalancerIDs() {
			report := &Report{Registrar: r.Name, Balancer: r.Spec.BalancerName(id), Sets: []Set{}}
			reports = append(reports, report)
			reads.Go(func() error {
				if err := report.fill(ctx, opener, r, plan.NewInput(now, cluster, id, r, all)); err != nil {
					report.Error = err.Error()
				}
				return nil
			})
		}
	}
	return reports, reads.Wait()
}

func (report *Report) fill(
	ctx context.Context, opener *providers.Opener, r *v1alpha1.LBRegistrar, in *plan.Input,
) error {
	note := func(severity v1alpha1.Severity, reason v1alpha1.Reason, message string) {
		report.Notices = append(report.Notices, v1alpha1.Notice{Severity: severity, Reason: reason, Message: message})
	}
	if !r.BelongsTo(in.Cluster.Cluster) {
		note(v1alpha1.SeverityStalled, v1alpha1.ReasonForeignLedger,
			"another cluster last synced this registrar; to adopt it here, run: lbreg release "+r.Name)
		return nil
	}
	sets := in.Registrar.SetNames()
	if len(sets) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	balancer, err := opener.Open(ctx, &r.Spec, in.Registrar.Record.ID)
	if err != nil {
		return err
	}
	if in.Observed, err = balancer.Read(ctx, sets); err != nil {
		return err
	}

	for i := range in.Registrar.Record.Hooks {
		in.Registrar.Record.Hooks[i].Failure = nil // call the hook now, whatever its backoff
	}
	hooks := opener.Plugins
	hooks.DryRun = true
	p := hooks.Plan(ctx, in)
	report.Notices = slices.Concat(p.Record.Notices, balancer.Notices)
	for _, set := range p.Sets {
		report.Sets = append(report.Sets, Set{
			Name: set.Name, Changes: append([]event.Change{}, set.Changes...),
			Kept: set.Kept, Held: set.Held, Skipped: set.Skipped, NotOurs: set.NotOurs,
		})
	}
	if in.Observed.Busy {
		note(v1alpha1.SeverityWarning, v1alpha1.ReasonBalancerBusy,
			"a write to the balancer is running, so its sets are about to change")
	}
	if r.Suspended() {
		note(v1alpha1.SeverityWarning, v1alpha1.ReasonSuspended,
			"none of this happens while the registrar is suspended")
	}
	if r.Spec.DryRun {
		note(v1alpha1.SeverityWarning, v1alpha1.ReasonDryRun, "none of this happens while spec.dryRun is set")
	}
	return nil
}
