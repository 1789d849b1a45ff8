package status

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

type (
	registrar = v1alpha1.LBRegistrar
	record    = v1alpha1.BalancerRecord
	backend   = v1alpha1.BackendRecord
	edit      = func(*registrar, *record)
)

// synced returns a registrar whose one backend is healthy, after the edits.
func synced(edits ...edit) *registrar {
	r := &registrar{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Generation: 2},
		Spec:       v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb", BackendSetName: "http", Port: 80},
		Ledger: &v1alpha1.Ledger{Cluster: "here", Balancers: []record{{
			ID: "lb", Generation: 2, ConfirmedGeneration: 2,
			Sets: []v1alpha1.SetRecord{{Name: "http", Wanted: 1, Backends: []backend{
				{Address: "10.0.0.1:80", Node: "a", NodeUID: "1", Registered: true, Health: "Healthy"},
			}}},
		}}},
	}
	for _, edit := range edits {
		edit(r, &r.Ledger.Balancers[0])
	}
	return r
}

func failing(reason v1alpha1.Reason, attempts int32) edit {
	return func(_ *registrar, b *record) {
		b.Failure = &v1alpha1.Failure{Reason: reason, Message: "it failed", Attempts: attempts}
	}
}

func warned(reason v1alpha1.Reason) edit {
	return func(_ *registrar, b *record) {
		b.Notices = append(b.Notices, v1alpha1.Notice{Severity: v1alpha1.SeverityWarning, Reason: reason, Message: "take note"})
	}
}

func withBackend(change func(*backend)) edit {
	return func(_ *registrar, b *record) { change(&b.Sets[0].Backends[0]) }
}

var (
	suspended = func(r *registrar, _ *record) { r.Spec.Suspend = true }
	edited    = func(r *registrar, _ *record) { r.Generation++ }
	deleted   = func(r *registrar, _ *record) { r.DeletionTimestamp = &metav1.Time{} }
	leaving   = withBackend(func(b *backend) { b.Leaving = v1alpha1.ReasonTainted })
	draining  = withBackend(func(b *backend) { b.Leaving, b.DrainStart = v1alpha1.ReasonTainted, &metav1.MicroTime{} })
	drained   = withBackend(func(b *backend) { b.Leaving, b.Drained = v1alpha1.ReasonDrainRequested, true })
	hookHolds = withBackend(func(b *backend) { b.Leaving, b.Held = v1alpha1.ReasonTainted, v1alpha1.ReasonHeldByHook })
)

// shown gives conditions as "Ready:Synced !Synced:Draining", where ! is False.
func shown(conditions []metav1.Condition) string {
	var parts []string
	for _, c := range conditions {
		part := c.Type + ":" + c.Reason
		if c.Status != metav1.ConditionTrue {
			part = "!" + part
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestRegistrarConditions(t *testing.T) {
	for name, tc := range map[string]struct {
		edits []edit
		want  string
		// healthy is whether the backend counts as healthy, and unknown whether it counts as unknown.
		healthy, unknown int32
	}{
		"in step": {nil, "Ready:Synced Synced:Synced", 1, 0},
		"edited":  {[]edit{edited}, "!Ready:Progressing !Synced:Progressing Reconciling:Progressing", 1, 0},
		"an earlier spec's failure": {
			[]edit{failing(v1alpha1.ReasonWriteFailed, 1), edited},
			"!Ready:Progressing !Synced:Progressing Reconciling:Progressing", 1, 0,
		},
		"about to drain": {[]edit{leaving}, "Ready:Synced !Synced:Progressing", 1, 0},
		"draining":       {[]edit{draining}, "Ready:Synced !Synced:Draining", 0, 0},
		"a hook refuses the drain": {
			[]edit{hookHolds, warned(v1alpha1.ReasonHeldByHook)},
			"Ready:Synced !Synced:HeldByHook Degraded:HeldByHook", 1, 0,
		},
		"a brief outage": {
			[]edit{failing(v1alpha1.ReasonBalancerUnavailable, 2)}, "Ready:Synced !Synced:BalancerUnavailable", 1, 0,
		},
		"a dead balancer": {
			[]edit{failing(v1alpha1.ReasonBalancerUnavailable, 3)},
			"!Ready:BalancerUnavailable !Synced:BalancerUnavailable", 0, 1,
		},
		"credentials that stay bad": {
			[]edit{failing(v1alpha1.ReasonCredentialsInvalid, 5)},
			"!Ready:CredentialsInvalid !Synced:CredentialsInvalid Stalled:CredentialsInvalid", 0, 1,
		},
		"a stuck deletion": {
			[]edit{deleted, failing(v1alpha1.ReasonThrottled, 3)},
			"!Ready:Throttled !Synced:Throttled Stalled:Throttled", 0, 1,
		},
		"suspended": {[]edit{suspended}, "!Ready:Suspended !Synced:Suspended", 0, 1},
		"no healthy backend comes before other warnings": {
			[]edit{
				withBackend(func(b *backend) { b.Health = "Unhealthy" }),
				warned(v1alpha1.ReasonHealthCheckPinned), warned(v1alpha1.ReasonNoHealthyBackend),
			},
			"Ready:Synced Synced:Synced Degraded:NoHealthyBackend", 0, 0,
		},
		"health cannot be read": {
			[]edit{
				withBackend(func(b *backend) { b.Health = "Unknown" }),
				warned(v1alpha1.ReasonHealthUnavailable),
			},
			"Ready:Synced Synced:Synced Degraded:HealthUnavailable", 0, 1,
		},
		"the ledger cannot be saved": {
			[]edit{func(r *registrar, _ *record) {
				r.Status.LedgerErrors = []v1alpha1.LedgerError{{Balancer: "lb", Message: "too large"}}
			}},
			"!Ready:LedgerNotSaved !Synced:LedgerNotSaved", 0, 1,
		},
		"restored from another cluster": {
			[]edit{func(r *registrar, _ *record) { r.Ledger.Cluster, r.Ledger.Balancers = "there", nil }},
			"!Ready:ForeignLedger !Synced:ForeignLedger Stalled:ForeignLedger", 0, 0,
		},
	} {
		status := statusOf(synced(tc.edits...), "here", time.Now())
		if got := shown(status.Conditions); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
		if counts := status.Backends; counts.Healthy != tc.healthy || counts.Unknown != tc.unknown {
			t.Errorf("%s: it counts %+v", name, counts)
		}
	}
}

func TestEventsAreLimitedForEachObjectAndType(t *testing.T) {
	var limit eventLimit
	start := time.Now()
	allowed := func(object types.UID, eventType string, after time.Duration) (n int) {
		for range 100 {
			if limit.allow(object, eventType, start.Add(after)) {
				n++
			}
		}
		return n
	}
	got := [...]int{
		allowed("a", "Normal", 0), allowed("a", "Normal", 4*time.Minute), allowed("a", "Normal", 6*time.Minute),
		allowed("a", "Warning", 0), allowed("b", "Normal", 0),
	}
	if want := [...]int{25, 0, 1, 25, 25}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
