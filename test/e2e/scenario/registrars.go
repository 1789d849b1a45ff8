package scenario

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

// Spec is what a test edits of a registrar.
type Spec = v1alpha1.LBRegistrarSpec

// DrainFor sets drain.timeout. An hour is a drain that lasts the whole test.
func DrainFor(d time.Duration) func(*Spec) {
	return func(s *Spec) { s.Drain.Timeout = &metav1.Duration{Duration: d} }
}

// On points a registrar at a set of another balancer.
func On(balancer *ocisim.Balancer, set string) func(*Spec) {
	return func(s *Spec) { s.LoadBalancerID, s.BackendSetName = balancer.ID, v1alpha1.SetName(set) }
}

// NewRegistrar returns one that fills the set [Web] of [World.LB] at [Port], and drains briefly.
func (w *World) NewRegistrar(name string, edits ...func(*Spec)) *v1alpha1.LBRegistrar {
	r := rig.Registrar(name, w.LB.ID, Web, Port)
	DrainFor(200 * time.Millisecond)(&r.Spec)
	for _, edit := range edits {
		edit(&r.Spec)
	}
	return r
}

// Register creates a [World.NewRegistrar].
func (w *World) Register(name string, edits ...func(*Spec)) {
	w.Helper()
	_, err := w.Kube.Registrars.Create(w.Context(), w.NewRegistrar(name, edits...), metav1.CreateOptions{})
	w.Must(err)
}

// Serve is how most tests begin: it adds the nodes 1 to n and the registrar
// [Web], starts lbreg, and waits until all is synced.
func (w *World) Serve(n int, edits ...func(*Spec)) {
	w.Helper()
	for i := range n {
		w.AddNode(i + 1)
	}
	w.Register(Web, edits...)
	w.Start()
	w.AwaitSynced(Web)
}

// Registrar returns the live object, with its ledger. Every status that a test sees must obey kstatus.
func (w *World) Registrar(name string) *v1alpha1.LBRegistrar {
	w.Helper()
	r, err := w.Kube.FindRegistrar(w.Context(), name)
	if w.Must(err); r == nil {
		w.Fatalf("there is no registrar %s", name)
	}
	if err := kstatus(&r.Status); err != nil {
		w.Fatalf("%s: %v: %+v", name, err, r.Status.Conditions)
	}
	return r
}

func kstatus(status *v1alpha1.LBRegistrarStatus) error {
	is := func(conditionType string) bool { return meta.IsStatusConditionTrue(status.Conditions, conditionType) }
	ready, stalled, reconciling := is(v1alpha1.ReadyCondition), is(v1alpha1.StalledCondition),
		is(v1alpha1.ReconcilingCondition)
	switch {
	case stalled && reconciling:
		return errors.New("it is both Stalled and Reconciling")
	case ready && (stalled || reconciling):
		return errors.New("it is Ready, and also Stalled or Reconciling")
	case len(status.Conditions) > 0 && ready != (status.Phase == v1alpha1.RegistrarReady):
		return fmt.Errorf("the phase %s contradicts Ready", status.Phase)
	}
	for _, c := range status.Conditions {
		switch {
		case c.ObservedGeneration != status.ObservedGeneration:
			return fmt.Errorf("%s is not of the observed generation", c.Type)
		case c.Status != metav1.ConditionTrue && c.Type != v1alpha1.ReadyCondition &&
			c.Type != v1alpha1.SyncedCondition:
			return fmt.Errorf("%s must be True or absent", c.Type)
		case c.Message == "":
			return fmt.Errorf("%s has no message", c.Type)
		}
	}
	return nil
}

// Edit changes a registrar's spec.
func (w *World) Edit(name string, edit func(*Spec)) {
	w.Helper()
	_, err := kube.Edit(w.Context(), w.Kube.Registrars, name, func(r *v1alpha1.LBRegistrar) { edit(&r.Spec) })
	w.Must(err)
}

// RequestSync changes the sync annotation.
func (w *World) RequestSync(name string) {
	w.Helper()
	_, err := kube.Edit(w.Context(), w.Kube.Registrars, name, func(r *v1alpha1.LBRegistrar) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, v1alpha1.SyncAnnotation, event.NewID())
	})
	w.Must(err)
}

// Unregister deletes a registrar, and does not wait for it to go.
func (w *World) Unregister(name string) {
	w.Helper()
	w.Must(w.Kube.Registrars.Delete(w.Context(), name, metav1.DeleteOptions{}))
}

// AwaitGone waits until there is no such registrar.
func (w *World) AwaitGone(name string) {
	w.Helper()
	w.Eventually("the registrar to go", func() error {
		r, err := kube.Find(w.Context(), w.Kube.Registrars.Get, name)
		if r != nil {
			return fmt.Errorf("it has the finalizers %q", r.Finalizers)
		}
		return err
	})
}

// AwaitCondition waits for a condition of the current generation, given as
// "Ready=False ServiceUnavailable", whose message has every part.
func (w *World) AwaitCondition(name, condition string, parts ...string) (r *v1alpha1.LBRegistrar) {
	w.Helper()
	w.Eventually(name+" to be "+condition, func() error {
		r = w.Registrar(name)
		return shows(r.Status.Conditions, r.Generation, condition, parts)
	})
	return r
}

// AwaitSynced waits until the registrar is Ready and its sets equal the plan.
func (w *World) AwaitSynced(name string) *v1alpha1.LBRegistrar {
	w.Helper()
	w.AwaitCondition(name, "Ready=True Synced")
	return w.AwaitCondition(name, "Synced=True Synced")
}

func shows(conditions []metav1.Condition, generation int64, want string, parts []string) error {
	var all []string
	for _, c := range conditions {
		got := fmt.Sprintf("%s=%s %s", c.Type, c.Status, c.Reason)
		if got == want && c.ObservedGeneration == generation {
			return contains(c.Message, parts...)
		}
		all = append(all, got+": "+c.Message)
	}
	return fmt.Errorf("the conditions are %q", all)
}

// AwaitLedger waits until the registrar's record of [World.LB] satisfies holds, and returns it.
func (w *World) AwaitLedger(name, what string, holds func(*v1alpha1.BalancerRecord) bool) *v1alpha1.BalancerRecord {
	w.Helper()
	var record v1alpha1.BalancerRecord
	w.Eventually("the ledger to show "+what, func() error {
		if record = w.Registrar(name).Ledger.Balancer(w.LB.ID); !holds(&record) {
			return errors.New("it does not")
		}
		return nil
	})
	return &record
}

// AwaitDrainStart returns when the one drain of the registrar [Web] began.
func (w *World) AwaitDrainStart() (start time.Time) {
	w.Helper()
	w.AwaitLedger(Web, "a drain", func(record *v1alpha1.BalancerRecord) bool {
		for _, backend := range record.Backends() {
			if backend.DrainStart != nil {
				start = backend.DrainStart.Time
			}
		}
		return !start.IsZero()
	})
	return start
}
