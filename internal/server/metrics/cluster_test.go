package metrics

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func TestSeriesFollowTheRegistrars(t *testing.T) {
	const absent = -1
	now := time.Unix(1e9, 0)
	c, registry := newCluster(time.Minute, func() time.Time { return now }), prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	want := func(name string, want float64) {
		t.Helper()
		families, err := registry.Gather()
		got := float64(absent)
		for _, family := range families {
			if family.GetName() == name {
				got = family.Metric[0].GetGauge().GetValue() + family.Metric[0].GetCounter().GetValue()
			}
		}
		if err != nil || got != want {
			t.Errorf("%s is %v (%v), want %v", name, got, err, want)
		}
	}
	hear := func(op operation, result string) {
		data, _ := json.Marshal(report{Balancer: "lb", Registrar: "web", Operation: op, Result: result})
		c.Hear(data)
	}
	publish := func(registrars ...*v1alpha1.LBRegistrar) {
		c.Published(&snapshot.Snapshot{Head: snapshot.Head{CurrentAt: now}}, registrars)
	}
	web := &v1alpha1.LBRegistrar{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1alpha1.LBRegistrarSpec{LoadBalancerID: "lb"},
	}
	const age = "lbreg_registrar_sync_age_seconds"

	c.Lead(true)
	hear(opRead, resultOK) // ahead of the snapshot that led to it
	publish(web)
	want("lbreg_provider_calls_total", 1)

	now = now.Add(time.Minute)
	hear(opRead, resultOK)
	hear(opOutcome, "Refused")
	hear(opSync, "made up")
	c.Hear([]byte("{"))
	publish(web)
	want(age, 60)
	hear(opSync, resultOK)
	want(age, 0)

	c.Lead(false)
	now = now.Add(time.Hour)
	want("lbreg_snapshot_age_seconds", 3600)
	want("lbreg_writes_total", 1)

	c.StandBy()
	for _, name := range []string{
		age, "lbreg_snapshot_age_seconds", "lbreg_provider_calls_total", "lbreg_writes_total",
	} {
		want(name, absent)
	}
}
