package status

import (
	"context"
	"fmt"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
)

func (f *Function) syncRegistrar(ctx context.Context, name string) error {
	before, err := kube.Find(ctx, f.Kube.Registrars.Get, name)
	if err != nil || before == nil {
		return err
	}
	cluster, err := f.clusterID(ctx)
	if err != nil {
		return err
	}
	after, err := kube.Patch(ctx, f.Kube.Registrars, before, func(r *v1alpha1.LBRegistrar) {
		summarize(r)
		setConditions(r, assess(r, cluster), f.Now())
	}, "status")
	if err != nil {
		return fmt.Errorf("patch the status of registrar %s: %w", name, err)
	}
	f.announce(ctx, after, "LBRegistrar", registrarNews(before, after))
	return nil
}

// summarize fills in the counts and lists.
func summarize(r *v1alpha1.LBRegistrar) {
	status := &r.Status
	status.Backends, status.NotOurs, status.Planned = nil, nil, nil
	if status.Ledger == nil {
		return
	}
	status.Backends = &v1alpha1.BackendCounts{}
	for _, record := range status.Ledger.Balancers {
		for _, set := range record.Sets {
			count(status.Backends, &r.Spec, set)
			where := set.Name
			if len(status.Ledger.Balancers) > 1 {
				where = r.Spec.BalancerName(record.ID) + "/" + set.Name
			}
			for _, backend := range set.NotOursSample {
				status.NotOurs = append(status.NotOurs, where+": "+backend)
			}
			for _, change := range set.Planned {
				status.Planned = append(status.Planned, where+": "+change)
			}
		}
	}
	if !r.Spec.DryRun {
		status.Planned = nil
	}
}

func count(counts *v1alpha1.BackendCounts, spec *v1alpha1.LBRegistrarSpec, set v1alpha1.SetRecord) {
	counts.Wanted += set.Wanted
	counts.NotOurs += set.NotOurs
	for _, backend := range set.Backends {
		if !backend.Registered {
			continue
		}
		counts.Registered++
		if ledger.Good(spec, &backend) {
			counts.Healthy++
		}
		if backend.DrainStart != nil {
			counts.Draining++
		}
		if backend.Held != "" {
			counts.Held++
		}
	}
}
