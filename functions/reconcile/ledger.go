package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
)

// errOvertaken means that what the turn rests on has changed, so it must start again.
var errOvertaken = errors.New("the registrar changed during the pass")

// withRecord returns a shallow copy of the registrar whose ledger has the turn's record.
func (t *turn) withRecord() *v1alpha1.LBRegistrar {
	registrar := *t.registrar
	registrar.Status.Ledger = t.ledger(t.registrar.Status.Ledger)
	return &registrar
}

// ledger returns the stored ledger with the turn's record in it. A blank record is left out.
func (t *turn) ledger(stored *v1alpha1.Ledger) *v1alpha1.Ledger {
	ledger := &v1alpha1.Ledger{Cluster: t.cluster.Cluster}
	if stored != nil {
		ledger.Balancers = slices.DeleteFunc(slices.Clone(stored.Balancers), func(r v1alpha1.BalancerRecord) bool { return r.ID == t.balancer })
	}
	if !equality.Semantic.DeepEqual(t.record, v1alpha1.BalancerRecord{ID: t.balancer}) {
		ledger.Balancers = append(ledger.Balancers, t.record)
	}
	slices.SortFunc(ledger.Balancers, func(a, b v1alpha1.BalancerRecord) int { return strings.Compare(a.ID, b.ID) })
	return ledger
}

// save stores the record if it has changed, conditional on the resourceVersion.
// Status, and passes at the registrar's other balancers, write to the same
// object, so a conflict is only final if it touches what the record rests on.
func (t *turn) save(ctx context.Context) error {
	stored := t.registrar.Status.Ledger.Balancer(t.balancer)
	if t.abandoned || equality.Semantic.DeepEqual(stored, t.record) {
		return nil
	}
	const attempts = 8
	latest := t.registrar
	for range attempts {
		saved, err := kube.Patch(ctx, t.Kube.Registrars, latest, func(r *v1alpha1.LBRegistrar) { r.Status.Ledger = t.ledger(r.Status.Ledger) }, "status")
		switch {
		case err == nil && saved.Status.Ledger == nil:
			return errors.New("the API server dropped status.ledger, so the CRD is not lbreg's: apply deploy/crds again")
		case err == nil:
			t.keep(saved)
			return nil
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			return fmt.Errorf("save the ledger: %w", err)
		}
		if latest, err = kube.Find(ctx, t.Kube.Registrars.Get, t.registrar.Name); err != nil {
			return fmt.Errorf("save the ledger: %w", err)
		}
		if !t.stillStands(latest, stored) {
			break
		}
	}
	return errOvertaken
}

// stillStands lets the outcome of a write be saved past an edit of the spec, but not a plan.
func (t *turn) stillStands(latest *v1alpha1.LBRegistrar, stored v1alpha1.BalancerRecord) bool {
	if latest == nil || latest.UID != t.registrar.UID || !equality.Semantic.DeepEqual(latest.Status.Ledger.Balancer(t.balancer), stored) {
		return false
	}
	return !t.planned || t.sameSpec(latest)
}

func (t *turn) sameSpec(latest *v1alpha1.LBRegistrar) bool {
	return latest.Generation == t.registrar.Generation && latest.Suspended() == t.registrar.Suspended()
}

// keep takes the saved object as the turn's own. If that shows a new spec, the turn is over.
func (t *turn) keep(saved *v1alpha1.LBRegistrar) {
	if !t.sameSpec(saved) {
		t.settled = true
		t.again(0)
	}
	t.registrar, t.planned = saved, false
}
