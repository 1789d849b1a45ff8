package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// Input is everything that a plan consults.
type Input struct {
	Now       time.Time `json:"now"`
	Registrar Registrar `json:"registrar"`
	// Others are the other registrars at the same balancer.
	Others   []Registrar    `json:"siblings,omitempty"`
	Observed provider.State `json:"observed"`
	// Answers is what hooks have said when [Resolve] asked them about this input.
	Answers []v1alpha1.HookRecord `json:"answers,omitempty"`
	// Cluster must cover the scope of every spec above. It is stored apart, being large.
	Cluster *snapshot.Snapshot `json:"-"`
}

// Registrar is an LBRegistrar as one balancer sees it.
type Registrar struct {
	Name       string                   `json:"name"`
	Created    time.Time                `json:"created"`
	Generation int64                    `json:"generation"`
	Deleting   bool                     `json:"deleting,omitempty"`
	Spec       v1alpha1.LBRegistrarSpec `json:"spec"`
	Record     v1alpha1.BalancerRecord  `json:"record"`
	// NamedSetsServe means that the sets which the spec names, wherever they are, are
	// confirmed and have minBackends healthy. Former sets wait for that.
	NamedSetsServe bool `json:"serving,omitempty"`
}

// NewInput gathers the input for one registrar at one balancer. All may include
// the registrar itself, and registrars of other balancers. The input shares their records, which no plan changes.
func NewInput(
	now time.Time, cluster *snapshot.Snapshot, balancer string, r *v1alpha1.LBRegistrar, all []*v1alpha1.LBRegistrar,
) *Input {
	in := &Input{Now: now, Cluster: cluster, Registrar: registrarAt(balancer, r)}
	for _, other := range all {
		if other.Name != r.Name && slices.Contains(other.BalancerIDs(), balancer) {
			in.Others = append(in.Others, registrarAt(balancer, other))
		}
	}
	return in
}

func registrarAt(balancer string, r *v1alpha1.LBRegistrar) Registrar {
	return Registrar{
		Name:           r.Name,
		Created:        r.CreationTimestamp.Time,
		Generation:     r.Generation,
		Deleting:       r.DeletionTimestamp != nil,
		Spec:           r.Spec,
		Record:         *ledger.FindBalancer(r, balancer),
		NamedSetsServe: NamedSetsServe(r),
	}
}

// NamedSetsServe returns [Registrar.NamedSetsServe].
func NamedSetsServe(r *v1alpha1.LBRegistrar) bool {
	for _, id := range r.Spec.BalancerIDs() {
		record := ledger.FindBalancer(r, id)
		if record.ConfirmedGeneration != r.Generation {
			return false
		}
		good := map[string]int{}
		for set, backend := range record.Backends() {
			if backend.Leaving == "" && ledger.Good(&r.Spec, backend) {
				good[set]++
			}
		}
		for _, set := range r.Spec.SetNames() {
			if good[set] < r.Spec.MinSize() {
				return false
			}
		}
	}
	return true
}

// SetNames returns the sets to read. Besides those that the spec names at this balancer,
// these are former sets that must be emptied, or in which lbreg must clear its flags.
func (r *Registrar) SetNames() []string {
	names := r.namedSets()
	for _, set := range r.Record.Sets {
		empties := r.Spec.DeletionPolicy == v1alpha1.Deregister && len(set.Backends) > 0
		if (empties || ledger.OwnsFlagsIn(set)) && !slices.Contains(names, set.Name) {
			names = append(names, set.Name)
		}
	}
	return names
}

// namedSets returns the sets that the registrar wants filled at this balancer.
func (r *Registrar) namedSets() []string {
	if r.Deleting || !slices.Contains(r.Spec.BalancerIDs(), r.Record.ID) {
		return nil
	}
	return r.Spec.SetNames()
}

// retains reports whether the registrar does not name the set, and leaves its backends there.
func (r *Registrar) retains(name string) bool {
	return !slices.Contains(r.namedSets(), name) && r.Spec.DeletionPolicy != v1alpha1.Deregister
}

func (r *Registrar) setRecord(name string) v1alpha1.SetRecord {
	return *cmp.Or(ledger.FindSet(&r.Record, name), &v1alpha1.SetRecord{Name: name})
}

// byAge orders registrars oldest first. Creation times are whole seconds, so ties are common.
func byAge(a, b *Registrar) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
}

func (in *Input) stamp() *metav1.MicroTime { return &metav1.MicroTime{Time: in.Now} }

// registrarCause is the id of the event that last changed the registrar.
func (in *Input) registrarCause() string {
	if r := in.Cluster.Registrar(in.Registrar.Name); r != nil {
		return r.Cause
	}
	return ""
}

// unconfirmed reports whether the spec has yet to take effect. Until it has, a
// difference at the balancer is explained by the edit and not by drift.
func (in *Input) unconfirmed() bool {
	return in.Registrar.Record.ConfirmedGeneration != in.Registrar.Generation
}

// latestCause picks the last of the events that can have caused a change,
// counting an edit that is not in effect yet. Ids sort by time.
func (in *Input) latestCause(causes ...string) string {
	if in.unconfirmed() {
		return max(slices.Max(causes), in.registrarCause())
	}
	return slices.Max(causes)
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// started is when the balancer last started or reloaded, as the ledger stores it, or nil.
func (in *Input) started() *metav1.MicroTime {
	if in.Observed.Started.IsZero() {
		return nil
	}
	return &metav1.MicroTime{Time: in.Observed.Started.Truncate(time.Microsecond)}
}

// reloadedSince reports whether the balancer has started or reloaded again since the given start.
func (in *Input) reloadedSince(started *metav1.MicroTime) bool {
	return started != nil && in.started() != nil && !started.Equal(in.started())
}

// drift is the reason for a difference at the balancer that lbreg did not cause.
func (in *Input) drift() v1alpha1.Reason {
	if in.reloadedSince(in.Registrar.Record.Started) {
		return v1alpha1.ReasonReloaded
	}
	return v1alpha1.ReasonDrift
}
