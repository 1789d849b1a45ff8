package election

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

// Annotations of the Lease, present while a component has work and finishes none.
const (
	silentAnnotation      = "lbreg.dev/not-answering"
	silentSinceAnnotation = "lbreg.dev/not-answering-since"
)

// freshRenewal is how recent a renewal must be, by the caller's clock, to show that lbreg runs.
const freshRenewal = 3 * retryPeriod

// Activator is the component of a [Silence] when none of Knative's activators is ready.
const Activator = "activator"

// Silence is a component that has stopped answering. The zero value is none.
type Silence struct {
	Component string
	Since     time.Time
}

// SetSilence says what the next renewals of the Lease report.
func (c *Candidate) SetSilence(silence Silence) { c.silence.Store(&silence) }

func (c *Candidate) currentSilence() Silence { return ptr.Deref(c.silence.Load(), Silence{}) }

// annotatedLeases puts a [Silence] on the Lease with each renewal, so it costs no call of its own.
type annotatedLeases struct {
	coordinationclient.LeaseInterface
	silence func() Silence
}

// Leases implements [coordinationclient.LeasesGetter] for the one namespace that the client has.
func (l annotatedLeases) Leases(string) coordinationclient.LeaseInterface { return l }

func (l annotatedLeases) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	delete(lease.Annotations, silentAnnotation)
	delete(lease.Annotations, silentSinceAnnotation)
	if silence := l.silence(); silence.Component != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, silentAnnotation, silence.Component)
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, silentSinceAnnotation, silence.Since.UTC().Format(time.RFC3339))
	}
	return l.LeaseInterface.Update(ctx, lease, options)
}

// Outage means that nothing keeps the status of lbreg's objects up to date.
type Outage struct {
	// Component has stopped answering. It is empty if all of lbreg has stopped.
	Component string `json:"component,omitempty"`
	// Since is when lbreg last worked, or zero if it has left no Lease.
	Since time.Time `json:"since,omitzero"`
}

// Describe says what is not running, how old that makes a status, and where to look.
func (o Outage) Describe(now time.Time) string {
	since := fmt.Sprintf("since %s, so this status is %s old",
		o.Since.UTC().Format(time.RFC3339), duration.HumanDuration(max(now.Sub(o.Since), 0)))
	switch {
	case o.Component == Activator:
		return fmt.Sprintf("lbreg's functions cannot start: no Knative activator has been ready %s; "+
			"delete the activator's pod if its node is down, and run two", since)
	case o.Component != "":
		return fmt.Sprintf("lbreg's %s is not running: it has not answered %s; see lbreg's log", o.Component, since)
	case o.Since.IsZero():
		return "lbreg is not running: the cluster has no Lease of it, so this status may be of any age; start lbreg"
	}
	return fmt.Sprintf("lbreg is not running: it has not renewed its Lease %s; start it, or see why it stopped", since)
}

// Observer tells from the Lease whether lbreg is running. It is for one goroutine.
type Observer struct {
	Client kubernetes.Interface
	// Namespace is lbreg's, or empty to look in all.
	Namespace string

	// last is the Lease at the last look. renewedAt is when it was seen to change, by the caller's clock.
	last      *coordinationv1.Lease
	renewedAt time.Time
}

// Look returns nil if lbreg is running. If the two clocks disagree, that takes a second look after a renewal.
func (o *Observer) Look(ctx context.Context) (*Outage, error) {
	leases, err := Leases(ctx, o.Client, o.Namespace)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether lbreg is running, which takes list on leases: %w", err)
	}
	if len(leases) == 0 {
		o.last = nil
		return &Outage{}, nil
	}
	lease := leases[0]
	if o.last != nil && !o.last.Spec.RenewTime.Equal(lease.Spec.RenewTime) {
		o.renewedAt = time.Now()
	}
	o.last = &lease

	renewed := time.Since(lease.Spec.RenewTime.Time).Abs() < freshRenewal || time.Since(o.renewedAt) < freshRenewal
	if !renewed || !o.hasHolder() {
		return &Outage{Since: lease.Spec.RenewTime.Time}, nil
	}
	if component := lease.Annotations[silentAnnotation]; component != "" {
		since, _ := time.Parse(time.RFC3339, lease.Annotations[silentSinceAnnotation])
		return &Outage{Component: component, Since: since}, nil
	}
	return nil, nil
}

func (o *Observer) hasHolder() bool { return HolderHost(o.last) != "" }

// FindOutage is [Observer.Look] for a caller that asks once. It waits for a renewal if the Lease looks abandoned.
func FindOutage(ctx context.Context, client kubernetes.Interface, namespace string) (outage *Outage, err error) {
	o := &Observer{Client: client, Namespace: namespace}
	// Running out of time is the answer that the last look gave.
	_ = wait.PollUntilContextTimeout(ctx, retryPeriod/4, retryPeriod*3/2, true, func(context.Context) (bool, error) {
		outage, err = o.Look(ctx)
		return outage == nil || outage.Component != "" || !o.hasHolder(), nil
	})
	return outage, err
}
