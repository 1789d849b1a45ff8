package model

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/providers"
	"github.com/lbreg/lbreg/provider"
)

const (
	writeCall = "write to the balancer"
	// latestWrite is how long a write may be under way. lbreg promises nothing of one that takes over a minute.
	latestWrite = 55 * time.Second
	// deadPort never passes a health check.
	deadPort = 30099
)

var (
	balancerIDs = []string{"lb-1", "lb-2"}
	setNames    = []string{"web", "api"}
)

type balancerKind struct {
	Preconditions, HealthChecks bool
	// Reloads means that it is like HAProxy: it counts connections, and a reload undoes writes.
	Reloads bool
	// WorkTime is 0 where a write is done before it is answered.
	WorkTime time.Duration
}

type balancer struct {
	*world
	balancerKind
	sets map[string]*backendSet
	work []provider.Progress
	// running counts the writes, anyone's, that have not finished.
	running int
	// faults are what becomes of the next writes.
	faults []provider.Code
	// refusals fail every write that has such a change in it.
	refusals sets.Set[refusal]
	// started is the time of the last reload, and savedAt that of the state file.
	started, savedAt time.Time
}

// refusal is a change that a balancer will not make. ActionUpdate includes the clearing of a drain flag.
type refusal struct {
	action v1alpha1.Action
	ip     netip.Addr
}

func (b *balancer) refusesAny(ip netip.Addr) bool {
	return slices.ContainsFunc(b.refusals.UnsortedList(), func(r refusal) bool { return r.ip == ip })
}

func (b *balancer) refuses(write provider.Write) bool {
	refused := false
	for _, added := range write.Add {
		refused = refused || b.refusals.Has(refusal{v1alpha1.ActionAdd, added.Address})
	}
	for _, updated := range write.Update {
		action := v1alpha1.ActionUpdate
		if updated.Drain {
			action = v1alpha1.ActionDrain
		}
		refused = refused || b.refusals.Has(refusal{action, updated.Address})
	}
	for _, removed := range write.Remove {
		refused = refused || b.refusals.Has(refusal{v1alpha1.ActionRemove, removed.Address})
	}
	return refused
}

// place names a set.
type place struct{ balancer, set string }

type backendSet struct {
	place
	version  int
	backends map[string]*backend
	// saved has the backends in the state file.
	saved map[string]*backend
	// removedBy has who last removed each address as a node's backend.
	removedBy map[string]types.UID
	// oldWorkerSince has when each address last got a connection from a worker that a reload has replaced.
	oldWorkerSince map[string]time.Time
}

type backend struct {
	provider.Backend
	added, drained time.Time
	// owners are the registrars whose ledgers must list it. It has none unless lbreg added it.
	owners []types.UID
	node   types.UID
	// removedBy is set if a registrar had removed it, and a reload brought it back.
	removedBy types.UID
	// tampered means that its drain flag was changed by a person, or by a write that landed late.
	tampered bool
}

func addressOf(b provider.Backend) string { return netip.AddrPortFrom(b.Address, b.Port).String() }

func newBalancer(w *world, id string, kind balancerKind) *balancer {
	b := &balancer{world: w, balancerKind: kind, sets: map[string]*backendSet{}, refusals: sets.New[refusal]()}
	b.started = epoch.Add(-time.Hour)
	for _, name := range setNames {
		b.sets[name] = &backendSet{
			place: place{id, name}, backends: map[string]*backend{},
			removedBy: map[string]types.UID{}, oldWorkerSince: map[string]time.Time{},
		}
	}
	return b
}

func (w *world) set(p place) *backendSet { return w.balancers[p.balancer].sets[p.set] }

func (w *world) sets() (all []*backendSet) {
	for _, b := range sorted(w.balancers) {
		all = append(all, sorted(b.sets)...)
	}
	return all
}

func (b *balancer) versionOf(set *backendSet) string {
	if !b.Preconditions {
		return ""
	}
	return strconv.Itoa(set.version)
}

func (b *balancer) look(be *backend) backend {
	seen := *be
	if b.Reloads {
		seen.Connections = new(b.connections(be))
	}
	switch {
	case !b.HealthChecks:
	case b.now.Sub(be.added) < time.Second:
		seen.Health = provider.HealthUnknown
	case be.Port == deadPort || !b.machines.Has(be.Address) || b.podsUnreachable && isPodIP(be.Address):
		seen.Health = provider.Unhealthy
	default:
		seen.Health = provider.Healthy
	}
	return seen
}

func (w *world) insert(set *backendSet, added provider.Backend) *backend {
	added.Name, added.Node, added.Pod, added.Health = addressOf(added), "", "", provider.Unchecked
	if set.backends[added.Name] == nil {
		set.backends[added.Name] = &backend{Backend: added, added: w.now}
	}
	return set.backends[added.Name]
}

// submission is a write, with what the oracle knows of it.
type submission struct {
	provider.Write
	by    types.UID
	nodes map[string]types.UID
	late  bool
}

func (b *balancer) accept(s submission, fails bool) (provider.Receipt, error) {
	if b.Preconditions && (b.running > 0 || s.Version != b.versionOf(b.sets[s.Set])) {
		b.tell("the write meets a conflict")
		return provider.Receipt{}, &provider.Error{Code: provider.Conflict, Message: "the set has changed"}
	}
	if b.refuses(s.Write) {
		b.tell("the write is refused")
		b.oracle.refusals = true
		return provider.Receipt{}, &provider.Error{Code: provider.Refused, Message: "not allowed"}
	}
	if b.WorkTime == 0 && !fails {
		b.apply(s)
		return provider.Receipt{}, nil
	}
	id := len(b.work)
	b.work = append(b.work, provider.Progress{})
	b.running++
	b.after(b.WorkTime, func() {
		b.running--
		b.work[id] = provider.Progress{Done: true, Took: b.WorkTime}
		if fails {
			b.work[id].Failure = &provider.Error{Code: provider.Failed, Message: "the work failed half-way"}
			s.Add, s.Update, s.Remove = s.Add[:len(s.Add)/2], s.Update[:len(s.Update)/2], nil
		}
		b.apply(s)
	})
	return provider.Receipt{WorkID: strconv.Itoa(id)}, nil
}

func (b *balancer) apply(s submission) {
	set := b.sets[s.Set]
	set.version++
	for _, added := range s.Add {
		be := b.insert(set, added)
		delete(set.removedBy, be.Name)
		be.owners, be.node = append(be.owners, s.by), s.nodes[be.Name]
	}
	for _, updated := range s.Update {
		if be := set.backends[updated.Name]; be != nil {
			if updated.Drain && !be.Drain {
				be.drained = b.now
			}
			be.Weight, be.Drain, be.tampered = updated.Weight, updated.Drain, be.tampered || s.late
		}
	}
	for _, removed := range s.Remove {
		delete(set.backends, removed.Name)
		if s.nodes[removed.Name] != "" {
			set.removedBy[removed.Name] = s.by
		}
	}
	b.tell("a write of %s lands in %v", s.by, set.place)
	b.oracle.checkNothingIsForgotten()
}

type opener struct{ *world }

// Open takes the spec's user for the name of its registrar.
func (o opener) Open(_ context.Context, spec *v1alpha1.LBRegistrarSpec, id string) (providers.Opened, error) {
	return call(o.world, "open the balancer", func() (providers.Opened, error) {
		return providers.Opened{Balancer: session{o.balancers[id], spec.APIKey.User}}, nil
	})
}

type session struct {
	*balancer
	registrar string
}

func (s session) Read(_ context.Context, names []string) (provider.State, error) {
	read := &reading{began: s.now, sets: map[place]map[string]backend{}}
	return call(s.world, "read the balancer", func() (provider.State, error) {
		state := provider.State{Busy: s.running > 0, Capabilities: provider.Capabilities{TrustEmptyRead: true}}
		if s.Reloads {
			state.Capabilities.RevertsOnReload, state.OldWorkers = true, true
			state.Started = s.started.Add(s.ClockAhead)
		}
		for _, name := range names {
			set := s.sets[name]
			shown := provider.Set{Name: name, Version: s.versionOf(set), Limit: s.SetLimit}
			read.sets[set.place] = map[string]backend{}
			for _, be := range sorted(set.backends) {
				seen := s.look(be)
				read.sets[set.place][be.Name], shown.Backends = seen, append(shown.Backends, seen.Backend)
			}
			state.Sets = append(state.Sets, shown)
		}
		read.busy = state.Busy
		s.oracle.noteRead(s.registrar, read)
		return state, nil
	})
}

func (s session) Write(_ context.Context, write provider.Write) (provider.Receipt, error) {
	sent, left := submission{Write: write}, s.now
	if !s.worker.dead {
		sent.by, sent.nodes = s.oracle.checkWrite(s.registrar, s.sets[write.Set].place, write)
	}
	return call(s.world, writeCall, func() (provider.Receipt, error) {
		s.noteWrite("to the balancer")
		var fault provider.Code
		if sent.late = s.now.After(left); !sent.late && len(s.faults) > 0 {
			fault, s.faults = s.faults[0], s.faults[1:]
			s.tell("the write is to end as %s", fault)
		}
		switch fault {
		case "", provider.Failed:
			return s.accept(sent, fault != "")
		case provider.Unavailable:
			sent.late = true
			s.after(time.Duration(s.random.Int64N(int64(latestWrite))), func() { _, _ = s.accept(sent, false) })
		case provider.Refused:
			s.oracle.refusals = true
		default:
		}
		return provider.Receipt{}, &provider.Error{Code: fault, Message: "injected"}
	})
}

func (s session) Progress(_ context.Context, workID string) (provider.Progress, error) {
	return call(s.world, "ask for progress", func() (provider.Progress, error) {
		id, err := strconv.Atoi(workID)
		return s.work[id], err
	})
}
