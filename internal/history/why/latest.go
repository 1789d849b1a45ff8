package why

import (
	"maps"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/history"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// latest has the last write at each balancer, the last edit of each registrar, and the subject's last node.
type latest struct {
	writes    map[history.Writer]lastWrite
	edits     map[string]edit
	node      *event.Node
	nodeEvent history.Entry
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
	if l.nodeEvent.Time.After(read) {
		outdated := func(n *event.Node) bool { return n.Name == l.nodeEvent.Subject }
		nodes := slices.DeleteFunc(slices.Clone(in.Cluster.Nodes), outdated)
		if l.node != nil {
			nodes = append(nodes, l.node)
		}
		in.Cluster = snapshot.Join(in.Cluster.Head, []snapshot.Shard{{Nodes: nodes}})
	}
	in.Now = at
	if edited := l.edits[write.Registrar]; edited.at.After(read) {
		in.Registrar.Generation = edited.After.Generation
		return inputs.Respecify(in, map[string]*v1alpha1.LBRegistrarSpec{write.Registrar: edited.Spec})
	}
	return nil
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
