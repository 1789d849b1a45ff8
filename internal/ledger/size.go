package ledger

import (
	"encoding/json"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/text"
)

const (
	// MaxBytes bounds one balancer's record in JSON. etcd's default limit is 1.5 MiB, with the object's metadata.
	MaxBytes = 1_500_000
	// sharedBytes is for the parts of a record that do not grow with its backends.
	sharedBytes = 50_000
	// backendBytes is the most that [Fit] leaves of a backend, without its node's name and its pod.
	backendBytes = 440
	// podBytes is what a pod adds to that, without its name.
	podBytes = 57
)

// Capacity returns how many backends a record can hold in any state, given their largest [OwnerBytes].
func Capacity(ownerBytes int) int { return (MaxBytes - sharedBytes) / (backendBytes + ownerBytes) }

// OwnerBytes returns what the names of a backend's node and pod add to its record. The pod may be empty.
func OwnerBytes(node, pod string) int {
	if pod == "" {
		return len(node)
	}
	return len(node) + podBytes + len(pod)
}

// Fit trims a record to [MaxBytes]. It drops explanations first, then what is
// remembered of hooks and former backends. It never drops a backend, its owner or its drain.
func Fit(record *v1alpha1.BalancerRecord) {
	for _, trim := range []func(*v1alpha1.BalancerRecord){trimLists, trimExplanations, dropCaches} {
		if encoded, _ := json.Marshal(record); len(encoded) <= MaxBytes {
			return
		}
		// The caller's record may share its lists with an input.
		*record = *record.DeepCopy()
		trim(record)
	}
}

func trimLists(record *v1alpha1.BalancerRecord) {
	for i := range record.Sets {
		set := &record.Sets[i]
		set.Planned, set.NotOursSample = set.Planned[:min(len(set.Planned), 1)], nil
	}
	// Each reason keeps its first notice, so the conditions stay the same.
	notices := record.Notices
	record.Notices = nil
	seen := map[v1alpha1.Notice]bool{}
	for _, notice := range notices {
		if kind := (v1alpha1.Notice{Severity: notice.Severity, Reason: notice.Reason}); !seen[kind] {
			seen[kind], notice.Message = true, text.Truncate(notice.Message, 512)
			record.Notices = append(record.Notices, notice)
		}
	}
}

func trimExplanations(record *v1alpha1.BalancerRecord) {
	explained := false
	for _, b := range record.Backends() {
		b.Cause, b.Undrained = "", nil
		if b.Refusal != nil && explained {
			b.Refusal.Message = ""
		}
		explained = explained || b.Refusal != nil
	}
}

func dropCaches(record *v1alpha1.BalancerRecord) {
	for i := range record.Sets {
		record.Sets[i].Flaps, record.Sets[i].Removed = nil, nil
	}
	for i := range record.Hooks {
		if record.Hooks[i].Type != v1alpha1.WriteHook {
			record.Hooks[i].Answers = nil
		}
	}
}
