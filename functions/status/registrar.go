package status

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
)

// syncRegistrar updates a registrar's status. Balancers names its former balancers, which only their ledgers show.
func (f *Function) syncRegistrar(ctx context.Context, name string, balancers []string) error {
	// Each of a registrar's ledgers wakes it, and two workers would conflict over its status.
	lock := &f.patching[crc32.ChecksumIEEE([]byte(name))%uint32(len(f.patching))]
	lock.Lock()
	defer lock.Unlock()
	stored, err := kube.Find(ctx, f.Kube.Recent().Registrars.Get, name)
	if err != nil || stored == nil {
		return err
	}
	objects, err := f.Kube.Recent().FindLedgers(ctx, name,
		sets.List(sets.New(balancers...).Insert(stored.Spec.BalancerIDs()...))...)
	if err != nil {
		return err
	}
	cluster, err := f.clusterID(ctx)
	if err != nil {
		return err
	}
	r := ledger.Join(stored, objects...)
	status := statusOf(r, cluster, f.Now())
	setStatus := func(r *v1alpha1.LBRegistrar) { r.Status = *status }
	if _, err := kube.Patch(ctx, f.Kube.Registrars, stored, setStatus, "status"); err != nil {
		return fmt.Errorf("patch the status of registrar %s: %w", name, err)
	}
	f.createEvents(ctx, r, "LBRegistrar", registrarEvents(r, status))
	return nil
}

// statusOf returns the registrar's next status.
func statusOf(r *v1alpha1.LBRegistrar, cluster types.UID, now time.Time) *v1alpha1.LBRegistrarStatus {
	status := r.Status.DeepCopy()
	summarize(status, r)
	setConditions(status, r, assess(r, cluster), now)
	return status
}

// summarize fills in the counts and lists.
func summarize(status *v1alpha1.LBRegistrarStatus, r *v1alpha1.LBRegistrar) {
	status.Backends, status.NotOurs, status.Planned, status.PodServices = nil, nil, nil, snapshot.PodServices(r)
	if r.Ledger == nil {
		return
	}
	status.Backends = new(ledger.Count(r))
	for _, record := range r.Ledger.Balancers {
		for _, set := range record.Sets {
			where := set.Name
			if len(r.Ledger.Balancers) > 1 {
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
