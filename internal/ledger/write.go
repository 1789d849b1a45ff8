package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/provider"
)

const (
	// sendTime is how long a worker has to send a write that it has recorded.
	sendTime = 10 * time.Second
	// LateWriteTime is how long after that a write with an unknown outcome may still take effect.
	LateWriteTime = 60 * time.Second
)

// Begin records a write to one of the record's sets. Save the record before sending the write.
func Begin(record *v1alpha1.BalancerRecord, set string, changes []event.Change, token string, now time.Time) {
	record.Write = &v1alpha1.Write{
		Set: set, Summary: Summarize(changes), Token: token,
		Started: metav1.NewMicroTime(now), SendBy: metav1.NewMicroTime(now.Add(sendTime)),
	}
	ours := FindSet(record, set)
	var added []v1alpha1.BackendRecord
	for _, change := range changes {
		b := FindBackend(ours.Backends, change.Address)
		if b == nil {
			added = append(added, v1alpha1.BackendRecord{
				Address: change.Address, Node: change.Node, NodeUID: change.NodeUID,
				Pod: change.Pod, PodUID: change.PodUID,
			})
			b = &added[len(added)-1]
		}
		b.Pending = change.Action
		switch {
		case change.Action != v1alpha1.ActionDrain:
		case change.After.SetOffline != nil:
			b.OwnsOffline = true
		default:
			b.OwnsDrain = true
		}
	}
	ours.Backends = append(ours.Backends, added...)
	slices.SortFunc(ours.Backends, ByAddress)
}

// Succeed ends the record's write as done.
func Succeed(record *v1alpha1.BalancerRecord, took time.Duration, now time.Time) {
	write := record.Write
	record.Failure = nil
	record.LastWrite = &v1alpha1.FinishedWrite{
		Set: write.Set, Summary: write.Summary, RequestID: write.RequestID,
		At: metav1.NewMicroTime(now), Took: metav1.Duration{Duration: took},
	}
	endWrite(record, func(b *v1alpha1.BackendRecord) {
		b.Suspect, b.Refusal = false, nil
		if b.Pending == v1alpha1.ActionUndrain && record.Started != nil {
			b.Undrained = new(metav1.NewMicroTime(now))
		}
		if b.Pending == v1alpha1.ActionRemove {
			// Its absence must not be mistaken for drift, or for a reload's doing.
			b.Since, b.DrainStart, b.Registered, b.Held = nil, nil, false, ""
		}
	})
}

// Fail ends the record's write as failed. It reports whether the balancer
// refused particular backends, in which case the others need not back off.
func Fail(record *v1alpha1.BalancerRecord, failure *provider.Error, now time.Time) (isolated bool) {
	if set := FindSet(record, record.Write.Set); set != nil && failure.Code == provider.Refused {
		const longestMessage = 512
		message := text.Truncate(failure.Error(), longestMessage)
		isolated = markRefused(set, v1alpha1.Refusal{Message: message, At: metav1.NewMicroTime(now)})
	}
	sentBy := record.Write.SendBy.Time
	if now.After(sentBy) {
		sentBy = now
	}
	unknownUntil := metav1.NewMicroTime(sentBy.Add(LateWriteTime))
	endWrite(record, func(b *v1alpha1.BackendRecord) {
		if failure.Code == provider.Unavailable {
			b.DoubtUntil = &unknownUntil
		}
	})
	return isolated
}

// Withdraw ends the record's write as never sent.
func Withdraw(record *v1alpha1.BalancerRecord) {
	Disclaim(record)
	endWrite(record, func(*v1alpha1.BackendRecord) {})
}

// Disclaim notes that no part of the record's write took effect. A drain flag
// that then appears on one of its backends is someone else's.
func Disclaim(record *v1alpha1.BalancerRecord) {
	for _, b := range record.Backends() {
		switch {
		case b.Pending != v1alpha1.ActionDrain || b.DoubtUntil != nil:
		case b.OwnsOffline:
			b.OwnsOffline = false
		default:
			b.OwnsDrain = false
		}
	}
}

func endWrite(record *v1alpha1.BalancerRecord, each func(*v1alpha1.BackendRecord)) {
	record.Write = nil
	for _, b := range record.Backends() {
		if b.Pending != "" {
			each(b)
			b.Pending = ""
		}
	}
}

// markRefused marks the backends of a refused write as suspects, or as refused if there
// was only one. It reports false for a retry in a set that refuses most backends.
func markRefused(set *v1alpha1.SetRecord, refusal v1alpha1.Refusal) bool {
	changes, retry := 0, false
	for _, b := range set.Backends {
		if b.Pending != "" {
			changes, retry = changes+1, b.Refusal != nil
		}
	}
	for i := range set.Backends {
		b := &set.Backends[i]
		b.Suspect = b.Pending != "" && changes > 1
		if b.Pending != "" && changes == 1 {
			refusal.Action, b.Refusal = b.Pending, &refusal
		}
	}
	refused, accepted := Refusals(set.Backends)
	return !retry || len(refused) <= accepted
}

// Refusals returns the backends whose change the balancer refuses, and counts the others that it holds.
func Refusals(backends []v1alpha1.BackendRecord) (refused []v1alpha1.BackendRecord, accepted int) {
	for _, b := range backends {
		if b.Refusal != nil {
			refused = append(refused, b)
		} else if b.Registered {
			accepted++
		}
	}
	return refused, accepted
}

// Summarize gives a line such as "add a, b (NodeJoined); remove c (NodeGone)".
func Summarize(changes []event.Change) string {
	type kind struct {
		action v1alpha1.Action
		reason v1alpha1.Reason
	}
	var order []kind
	names := map[kind][]string{}
	for _, change := range changes {
		k := kind{change.Action, change.Reason}
		if names[k] == nil {
			order = append(order, k)
		}
		names[k] = append(names[k], cmp.Or(change.Owner(), change.Address))
	}
	parts := make([]string, len(order))
	for i, k := range order {
		parts[i] = fmt.Sprintf("%s %s (%s)", strings.ToLower(string(k.action)), text.Some(names[k]), k.reason)
	}
	return strings.Join(parts, "; ")
}
