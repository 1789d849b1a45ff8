package why

import (
	"cmp"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
)

// isPod is false for a node's name, though the backends of its pods count as the node's.
func (s subject) isPod(pod *event.Pod) bool {
	if pod == nil {
		return false
	}
	for key := range s.holders {
		if parseSubject(key.address).isPod(pod) {
			return true
		}
	}
	return pod.Name == s.text || pod.UID == types.UID(s.text) ||
		slices.ContainsFunc(pod.Addresses, func(a netip.Addr) bool { return a == s.addr })
}

func (q *query) takePod(e history.Entry) error {
	change, err := history.DataOf[event.PodChange](e)
	pod := cmp.Or(change.After, change.Before)
	if err != nil || pod == nil {
		return err
	}
	isSubject := q.subject.isPod(change.Before) || q.subject.isPod(change.After)
	if !isSubject && pod.Node != q.subject.text {
		return nil
	}
	q.causes.Note(e)
	if e.Time.After(q.At) {
		return nil
	}
	q.latest.pods[pod.UID] = podEvent{change, e.ID, e.Time}
	if !isSubject {
		return nil
	}
	q.podNodes.Insert(pod.Node)
	text, err := history.Describe(e, "")
	q.Unanswered = last(append(q.Unanswered, Note{e.Time, "pod " + e.Subject + ": " + text}), maxNotes)
	return err
}

// retire ends a backend whose address has gone to another pod, or to a later pod of the same name.
func (q *query) retire(key backendKey, b *Backend, by *Step) {
	if b.State != history.Out {
		b.State, b.Since, b.Read, b.seen = history.Out, by.Decided, by.Decided, by.Decided
	}
	q.retired[key] = b
	delete(q.backends, key)
}
