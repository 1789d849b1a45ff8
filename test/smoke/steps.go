package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/server/election"
)

const registrarName = "lbreg-smoke"

var knativeServices = schema.GroupVersionResource{Group: "serving.knative.dev", Version: "v1", Resource: "services"}

type smoke struct {
	kube *kube.Client
	spec v1alpha1.LBRegistrarSpec
	out  io.Writer
	// patience bounds each step.
	patience time.Duration

	namespace string
	// polled means that some registrar keeps reconcile from ever being idle.
	polled bool
}

func (s *smoke) run(ctx context.Context) (err error) {
	if err := errors.Join(s.step(ctx, "find the leading bridge", s.findBridge),
		s.step(ctx, "check that the set is no registrar's", s.checkScratch)); err != nil {
		return err
	}
	if err := s.step(ctx, "create the registrar "+registrarName, s.create); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, s.step(context.WithoutCancel(ctx), "delete it, and see its backends go", s.remove))
	}()
	if err := s.step(ctx, "see the nodes confirmed at the balancer", s.awaitConfirmed); err != nil {
		return err
	}
	if err := s.step(ctx, "see the functions scale to zero", s.awaitZero); err != nil {
		return err
	}
	return s.step(ctx, "change the weight, and see that confirmed", s.reweigh)
}

// skippedError is why a step does not apply.
type skippedError string

func (s skippedError) Error() string { return string(s) }

func (s *smoke) step(ctx context.Context, name string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	start := time.Now()
	err := do(ctx)
	if reason, skipped := errors.AsType[skippedError](err); skipped {
		fmt.Fprintf(s.out, "skip  %s: %s\n", name, reason)
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	fmt.Fprintf(s.out, "ok    %s (%s)\n", name, time.Since(start).Round(100*time.Millisecond))
	return nil
}

// poll returns the condition's last complaint if ctx ends first.
func poll(ctx context.Context, condition func() error) (last error) {
	_ = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
		if err := condition(); ctx.Err() == nil || last == nil {
			last = err
		}
		return last == nil, nil
	})
	return last
}

func (s *smoke) findBridge(ctx context.Context) error {
	lease, err := election.Live(ctx, s.kube)
	if err != nil {
		return s.kube.Unreachable(err)
	}
	if lease == nil {
		return errors.New("no bridge holds the Lease: install lbreg, or read its log")
	}
	s.namespace = lease.Namespace
	return nil
}

func (s *smoke) checkScratch(ctx context.Context) error {
	if s.spec.BackendSetName == "" || len(s.spec.Services) > 0 {
		return errors.New("give one backendSetName, with a port or a service")
	}
	registrars, _, err := s.kube.ListRegistrars(ctx)
	s.polled = s.spec.HAProxy != nil
	for _, r := range registrars {
		s.polled = s.polled || r.Spec.HAProxy != nil
		for _, id := range s.spec.BalancerIDs() {
			inLedger := slices.ContainsFunc(r.Ledger.Balancer(id).Sets,
				func(set v1alpha1.SetRecord) bool { return set.Name == string(s.spec.BackendSetName) })
			if inLedger || slices.Contains(r.Spec.BalancerIDs(), id) && r.Spec.BackendSetName == s.spec.BackendSetName {
				return fmt.Errorf("the registrar %s uses it: give a set that serves nothing", r.Name)
			}
		}
	}
	return err
}

func (s *smoke) create(ctx context.Context) error {
	spec := *s.spec.DeepCopy()
	spec.DeletionPolicy, spec.Ownership, spec.Weight = v1alpha1.Deregister, v1alpha1.Shared, 1
	spec.Suspend, spec.DryRun, spec.Drain.Timeout = false, false, &metav1.Duration{Duration: time.Second}
	_, err := s.kube.Registrars.Create(ctx,
		&v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: registrarName}, Spec: spec}, metav1.CreateOptions{})
	return err
}

func (s *smoke) awaitConfirmed(ctx context.Context) error {
	return poll(ctx, func() error {
		r, err := s.kube.Registrars.Get(ctx, registrarName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, kind := range []string{v1alpha1.ReadyCondition, v1alpha1.SyncedCondition} {
			switch c := meta.FindStatusCondition(r.Status.Conditions, kind); {
			case c == nil || c.ObservedGeneration != r.Generation:
				return errors.New("its status was never written: read the logs of the bridge and of status")
			case c.Status != metav1.ConditionTrue:
				return fmt.Errorf("it is not %s: %s: %s", kind, c.Reason, c.Message)
			}
		}
		if r.Status.Backends == nil || r.Status.Backends.Registered == 0 {
			return errors.New("it has no backends: select some nodes")
		}
		return nil
	})
}

func (s *smoke) awaitZero(ctx context.Context) error {
	_, err := s.kube.Metadata.Resource(knativeServices).Namespace(s.namespace).Get(ctx,
		"lbreg-reconcile", metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return skippedError("they are not Knative Services here")
	case err != nil:
		return err
	case s.polled:
		return skippedError("HAProxy is polled, which keeps reconcile awake")
	}
	return poll(ctx, func() error {
		pods, err := s.kube.CoreV1().Pods(s.namespace).List(ctx,
			metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=lbreg,serving.knative.dev/service"})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("the pod %s still runs: are nodes changing, is a registrar failing, "+
				"or is LBREG_RESYNC under 3m?", pods.Items[0].Name)
		}
		return err
	})
}

func (s *smoke) reweigh(ctx context.Context) error {
	if _, err := kube.Edit(ctx, s.kube.Registrars, registrarName, func(r *v1alpha1.LBRegistrar) {
		r.Spec.Weight = 2
	}); err != nil {
		return err
	}
	return s.awaitConfirmed(ctx)
}

// remove takes the registrar's going as proof, since its finalizer holds until a read shows no backend of its own.
func (s *smoke) remove(ctx context.Context) error {
	if err := s.kube.Registrars.Delete(ctx, registrarName, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return poll(ctx, func() error {
		r, err := kube.Find(ctx, s.kube.Registrars.Get, registrarName)
		if r != nil {
			return fmt.Errorf("it is still there: see lbreg status %[1]s, and then run lbreg release %[1]s",
				registrarName)
		}
		return err
	})
}
