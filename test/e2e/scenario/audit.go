package scenario

import (
	"context"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/test/ocisim"
)

// PutSecret stores the data beside the default key, and has the audit look out for it.
func (w *World) PutSecret(namespace, name string, data map[string][]byte) {
	w.Helper()
	for _, value := range data {
		w.keepSecret(value)
	}
	w.Must(w.Rig.PutSecret(w.Context(), namespace, name, data))
}

// keepSecret notes each word that is too long to turn up by chance.
func (w *World) keepSecret(value []byte) {
	for word := range strings.FieldsSeq(string(value)) {
		if len(word) >= 20 {
			w.secrets = append(w.secrets, word)
		}
	}
}

// audit checks what must hold after every test.
func (w *World) audit() {
	for _, write := range w.Rig.Sim.Writes() {
		if write.Overlapped && !w.OverlapsExpected {
			w.Errorf("a write to set %q of %s came while another was pending", write.Set, write.Balancer)
		}
	}
	if n := w.Rig.Sim.Count(ocisim.Unsupported); n > 0 {
		w.Errorf("%d calls were neither a read of a balancer nor a write of a set", n)
	}
	w.auditText("lbreg's log", w.Logs())

	// Some tests end with no CRD, and so with nothing to look at.
	ctx := context.Background()
	registrars, _, _ := w.Kube.ListRegistrars(ctx)
	ledgers, _, _ := w.Kube.ListLedgers(ctx, "")
	events, _ := w.Kube.CoreV1().Events("").List(ctx, metav1.ListOptions{})
	published, err := json.Marshal([]any{registrars, ledgers, events})
	w.Must(err)
	w.auditText("a status, a ledger or an Event", string(published))
}

func (w *World) auditText(where, text string) {
	w.Helper()
	for _, sign := range []string{"panic:", "fatal error:", "DATA RACE"} {
		if strings.Contains(text, sign) {
			w.Errorf("%s has %q", where, sign)
		}
	}
	for _, secret := range w.secrets {
		if strings.Contains(text, secret) {
			w.Errorf("%s has key material", where)
			return
		}
	}
}

// report prints what it takes to understand a failure.
func (w *World) report() {
	registrars, _, _ := w.Kube.ListRegistrars(context.Background())
	for _, r := range registrars {
		status, _ := yaml.Marshal(r.Status)
		ledger, _ := yaml.Marshal(r.Ledger)
		w.Logf("the status of %s:\n%s\nits ledger:\n%s", r.Name, status, ledger)
	}
	for _, write := range w.Rig.Sim.Writes() {
		w.Logf("write to %q: %d %s: %v", write.Set, write.Status, write.Outcome, describe(write.Wanted))
	}
	w.Logf("lbreg's log:\n%s", w.Logs())
}
