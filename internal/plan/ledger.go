package plan

import (
	"cmp"
	"fmt"
	"net/netip"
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
	// doubtTime is how long past that a write with no known outcome might yet land.
	doubtTime = 60 * time.Second
)

// Begin returns the record to save before the set's write is sent.
func (p *Plan) Begin(set *Set, token string, now time.Time) v1alpha1.BalancerRecord {
	record := *p.Record.DeepCopy()
	record.Write = &v1alpha1.Write{
		Set: set.Name, Summary: summarize(set.Changes), Token: token,
		Started: metav1.NewMicroTime(now), SendBy: metav1.NewMicroTime(now.Add(sendTime)),
	}
	ours := findSet(&record, set.Name)
	var added []v1alpha1.BackendRecord
	for _, change := range set.Changes {
		b := findBackend(ours.Backends, change.Address)
		if b == nil {
			added = append(added, v1alpha1.BackendRecord{Address: change.Address, Node: change.Node, NodeUID: change.NodeUID, Pending: change.Action})
			continue
		}
		b.Pending = change.Action
		b.OwnsDrain = b.OwnsDrain || change.Action == v1alpha1.ActionDrain
	}
	ours.Backends = append(ours.Backends, added...)
	slices.SortFunc(ours.Backends, byAddress)
	return record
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
		if b.Pending == v1alpha1.ActionRemove {
			b.Since, b.Registered = nil, false // so its absence is not taken for drift
		}
	})
}

// Fail ends the record's write as failed. It reports whether the fault lies
// with a few backends that were being added, so that the rest need not back off.
func Fail(record *v1alpha1.BalancerRecord, failure *provider.Error, now time.Time) (blamed bool) {
	if set := findSet(record, record.Write.Set); set != nil && failure.Code == provider.Refused {
		blamed = blame(set, v1alpha1.Refusal{Message: failure.Error(), At: metav1.NewMicroTime(now)})
	}
	doubtUntil := metav1.NewMicroTime(later(record.Write.SendBy.Time, now).Add(doubtTime))
	endWrite(record, func(b *v1alpha1.BackendRecord) {
		if failure.Code == provider.Unavailable {
			b.DoubtUntil = &doubtUntil
		}
	})
	return blamed
}

// Withdraw ends the record's write as never sent.
func Withdraw(record *v1alpha1.BalancerRecord) {
	Disclaim(record)
	endWrite(record, func(*v1alpha1.BackendRecord) {})
}

// Disclaim notes that no part of the record's write took effect, so that a
// drain flag which shows up on one of its backends is someone else's.
func Disclaim(record *v1alpha1.BalancerRecord) {
	for _, b := range record.Backends() {
		if b.Pending == v1alpha1.ActionDrain && b.DoubtUntil == nil {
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

func findSet(record *v1alpha1.BalancerRecord, name string) *v1alpha1.SetRecord {
	if i := slices.IndexFunc(record.Sets, func(s v1alpha1.SetRecord) bool { return s.Name == name }); i >= 0 {
		return &record.Sets[i]
	}
	return nil
}

// findBackend searches a set's records, which are sorted [byAddress].
func findBackend(backends []v1alpha1.BackendRecord, address string) *v1alpha1.BackendRecord {
	if i, found := slices.BinarySearchFunc(backends, v1alpha1.BackendRecord{Address: address}, byAddress); found {
		return &backends[i]
	}
	return nil
}

// addressOf is the zero value for a record that was spoilt by hand.
func addressOf(b *v1alpha1.BackendRecord) netip.AddrPort {
	address, _ := netip.ParseAddrPort(b.Address)
	return address
}

func byAddress(a, b v1alpha1.BackendRecord) int { return cmp.Compare(a.Address, b.Address) }

// summarize gives a line such as "add a, b (NodeJoined); remove c (NodeGone)".
func summarize(changes []event.Change) string {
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
		names[k] = append(names[k], cmp.Or(change.Node, change.Address))
	}
	parts := make([]string, len(order))
	for i, k := range order {
		parts[i] = fmt.Sprintf("%s %s (%s)", strings.ToLower(string(k.action)), text.Some(names[k]), k.reason)
	}
	return strings.Join(parts, "; ")
}
