package ledger_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

type backend = v1alpha1.BackendRecord

var now = &metav1.MicroTime{Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}

func TestStateOf(t *testing.T) {
	const tainted, gone = v1alpha1.ReasonTainted, v1alpha1.ReasonNodeGone
	for name, tc := range map[string]struct {
		backend *backend
		want    ledger.State
	}{
		"no record":                  {nil, ledger.Absent},
		"being added":                {&backend{Pending: v1alpha1.ActionAdd}, ledger.Joining},
		"in, though unhealthy":       {&backend{Registered: true, Health: "Unhealthy"}, ledger.Serving},
		"its drain being cancelled":  {&backend{Registered: true, DrainStart: now}, ledger.Serving},
		"its drain being sent":       {&backend{Registered: true, Leaving: tainted, Pending: v1alpha1.ActionDrain}, ledger.Leaving},
		"held by a Write hook":       {&backend{Registered: true, Leaving: tainted, Held: v1alpha1.ReasonHeldByHook}, ledger.Leaving},
		"gone, and still serving":    {&backend{Registered: true, Leaving: gone, Held: v1alpha1.ReasonBelowMinBackends}, ledger.Leaving},
		"its drain flag seen":        {&backend{Registered: true, Leaving: tainted, DrainStart: now}, ledger.Draining},
		"kept registered":            {&backend{Registered: true, Leaving: tainted, DrainStart: now, Drained: true}, ledger.Drained},
		"its removal being sent":     {&backend{Registered: true, Leaving: tainted, DrainStart: now, Pending: v1alpha1.ActionRemove}, ledger.Removing},
		"gone":                       {&backend{Registered: true, Leaving: gone}, ledger.Removing},
		"not yet known to be absent": {&backend{Leaving: tainted}, ledger.Removing},
	} {
		if got := ledger.StateOf(tc.backend); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestAFullRecordFitsWithEveryBackendInMidDrain(t *testing.T) {
	if got := ledger.Capacity(253); got < 2048 {
		t.Errorf("the capacity for the longest names is %d, want at least 2048", got)
	}
	for _, nameLength := range []int{1, 63, 253} {
		record := v1alpha1.BalancerRecord{Sets: []v1alpha1.SetRecord{{}}, Hooks: []v1alpha1.HookRecord{{Type: v1alpha1.WeightHook}}}
		for i := range ledger.Capacity(nameLength) {
			const uid = "00000000-0000-0000-0000-000000000000"
			record.Sets[0].Backends = append(record.Sets[0].Backends, backend{
				Address: fmt.Sprintf("[2001:1db8:1111:1111:1111:1111:1111:%04x]:30080", i), Node: strings.Repeat("n", nameLength),
				NodeUID: uid, Registered: true, Health: "Unhealthy", Since: now, Cause: uid,
				Leaving: v1alpha1.ReasonRegistrarDeleted, Held: v1alpha1.ReasonRefused, OwnsDrain: true, DrainStart: now,
				Pending: v1alpha1.ActionRemove, Refusal: &v1alpha1.Refusal{Action: v1alpha1.ActionRemove, Message: strings.Repeat("x", 512), At: *now},
			})
			record.Hooks[0].Answers = append(record.Hooks[0].Answers, v1alpha1.HookAnswer{About: strings.Repeat("a", 80), Weight: 1})
		}
		ledger.Fit(&record)
		if encoded, _ := json.Marshal(record); len(encoded) > ledger.MaxBytes {
			t.Errorf("with names of %d bytes the record has %d", nameLength, len(encoded))
		}
		backends := record.Sets[0].Backends
		if last := backends[len(backends)-1]; len(backends) != ledger.Capacity(nameLength) || !last.OwnsDrain || last.DrainStart == nil {
			t.Errorf("with names of %d bytes, %d backends are left, and the last is %+v", nameLength, len(backends), last)
		}
	}
}
