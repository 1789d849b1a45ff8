package why

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// latest has the last write at each balancer, the last edit of each registrar, and the subject's nodes and pods.
type latest struct {
	writes map[history.Writer]lastWrite
	edits  map[string]edit
	nodes  map[string]nodeEvent
	pods   map[types.UID]podEvent
}

func newLatest() latest {
	return latest{map[history.Writer]lastWrite{}, map[string]edit{}, map[string]nodeEvent{}, map[types.UID]podEvent{}}
}

type nodeEvent struct {
	// after is nil if the node was deleted.
	after *event.Node
	at    time.Time
}

type podEvent struct {
	event.PodChange
	id string
	at time.Time
}

type lastWrite struct {
	history.Write
	// confirmed is zero unless the write succeeded.
	decided, confirmed time.Time
}

type edit struct {
	event.RegistrarChange
	at time.Time
}

func (l *latest) note(e history.Entry) error {
	switch {
	case e.Type == event.WriteDecided:
		write, err := history.WriteOf(e)
		l.writes[write.Writer] = lastWrite{Write: write, decided: e.Time}
		return err
	case e.Type == event.WriteConfirmed:
		write, err := history.WriteOf(e)
		if last := l.writes[write.Writer]; last.ID == write.ID {
			last.confirmed = e.Time
			l.writes[write.Writer] = last
		}
		return err
	case e.Type == event.RegistrarDeleted:
		maps.DeleteFunc(l.writes, func(w history.Writer, _ lastWrite) bool { return w.Registrar == e.Subject })
		delete(l.edits, e.Subject)
	case e.IsAboutRegistrar():
		change, err := history.DataOf[event.RegistrarChange](e)
		if change.Spec != nil && change.After != nil {
			l.edits[e.Subject] = edit{change, e.Time}
		}
		return err
	}
	return nil
}

// catchUp brings the input of a write up to the time asked about, as far as the log allows.
func (l *latest) catchUp(in *plan.Input, write lastWrite, at time.Time) error {
	read, p := in.Now, plan.Make(in)
	if set := p.Next(); set != nil && !write.confirmed.IsZero() {
		in.Registrar.Record = p.Begin(set, write.ID, in.Now)
		ledger.Succeed(&in.Registrar.Record, 0, in.Now)
		apply(&in.Observed, set)
		in.Now = write.confirmed
		in.Registrar.Record = plan.Make(in).Record // the read that follows a write starts a drain's clock
	}
	in.Cluster = l.changedSince(read, in.Cluster)
	in.Now = at
	if edited := l.edits[write.Registrar]; edited.at.After(read) {
		in.Registrar.Generation = edited.After.Generation
		return inputs.Respecify(in, map[string]*v1alpha1.LBRegistrarSpec{write.Registrar: edited.Spec})
	}
	return nil
}

// changedSince returns the cluster with the subject's later events.
func (l *latest) changedSince(read time.Time, cluster *snapshot.Snapshot) *snapshot.Snapshot {
	head, nodes, pods := cluster.Head, slices.Clone(cluster.Nodes), slices.Clone(cluster.Pods)
	head.Departed = map[types.UID]string{}
	maps.Copy(head.Departed, cluster.Departed)
	for name, e := range l.nodes {
		if !e.at.After(read) {
			continue
		}
		if nodes = slices.DeleteFunc(nodes, func(n *event.Node) bool { return n.Name == name }); e.after != nil {
			nodes = append(nodes, e.after)
		}
	}
	for uid, e := range l.pods {
		if !e.at.After(read) {
			continue
		}
		if pods = slices.DeleteFunc(pods, func(p *event.Pod) bool { return p.UID == uid }); e.After != nil {
			pods = append(pods, e.After)
		}
		if e.Gone {
			head.Departed[uid] = e.id
		}
	}
	return snapshot.Join(head, []snapshot.Shard{{Nodes: nodes}, {Pods: pods}})
}

func apply(state *provider.State, write *plan.Set) {
	for i := range state.Sets {
		set := &state.Sets[i]
		if set.Name != write.Name {
			continue
		}
		backends := slices.Clone(set.Backends) // the changes point into the original
		for _, change := range write.Changes {
			if before := change.Before; before != nil {
				backends = slices.DeleteFunc(backends, func(b provider.Backend) bool { return b == *before })
			}
			if change.After != nil {
				backends = append(backends, *change.After)
			}
		}
		set.Backends = backends
	}
}
