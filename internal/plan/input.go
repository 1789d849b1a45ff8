package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

// Input is everything that a plan consults.
type Input struct {
	Now       time.Time `json:"now"`
	Registrar Registrar `json:"registrar"`
	// Siblings are the other registrars at the same balancer.
	Siblings []Registrar    `json:"siblings,omitempty"`
	Observed provider.State `json:"observed"`
	// Answers is what hooks have said to the inquiries of earlier plans from this input.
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
	// Elsewhere counts the ledger's backends at other balancers.
	Elsewhere int `json:"elsewhere,omitempty"`
	// Serving means that the sets which the spec names, wherever they are, are
	// confirmed and above the floor. Former sets wait for that.
	Serving bool `json:"serving,omitempty"`
}

// NewInput gathers the input for one registrar at one balancer. All may include
// the registrar itself, and registrars of other balancers.
func NewInput(now time.Time, cluster *snapshot.Snapshot, balancer string, r *v1alpha1.LBRegistrar, all []*v1alpha1.LBRegistrar) *Input {
	in := &Input{Now: now, Cluster: cluster, Registrar: registrarAt(balancer, r)}
	for _, other := range all {
		if other.Name != r.Name && slices.Contains(other.BalancerIDs(), balancer) {
			in.Siblings = append(in.Siblings, registrarAt(balancer, other))
		}
	}
	return in
}

func registrarAt(balancer string, r *v1alpha1.LBRegistrar) Registrar {
	at := Registrar{
		Name:       r.Name,
		Created:    r.CreationTimestamp.Time,
		Generation: r.Generation,
		Deleting:   r.DeletionTimestamp != nil,
		Spec:       r.Spec,
		Record:     r.Status.Ledger.Balancer(balancer),
		Serving:    serving(r),
	}
	for range r.Status.Ledger.Backends() {
		at.Elsewhere++
	}
	for _, set := range at.Record.Sets {
		at.Elsewhere -= len(set.Backends)
	}
	return at
}

func serving(r *v1alpha1.LBRegistrar) bool {
	for _, id := range r.Spec.BalancerIDs() {
		record := r.Status.Ledger.Balancer(id)
		if record.ConfirmedGeneration != r.Generation {
			return false
		}
		good := map[string]int{}
		for set, backend := range record.Backends() {
			if backend.Leaving == "" && Good(&r.Spec, backend) {
				good[set]++
			}
		}
		for _, set := range r.Spec.SetNames() {
			if good[set] < minBackends(&r.Spec) {
				return false
			}
		}
	}
	return true
}

// Good reports whether the ledger shows a backend as taking traffic.
func Good(spec *v1alpha1.LBRegistrarSpec, b *v1alpha1.BackendRecord) bool {
	return b.Registered && !b.Standby && b.DrainStart == nil && passes(spec, provider.Health(b.Health))
}

func passes(spec *v1alpha1.LBRegistrarSpec, health provider.Health) bool {
	return health == provider.Healthy || health == provider.Unchecked || spec.Skips(v1alpha1.PhaseHealthy)
}

func minBackends(spec *v1alpha1.LBRegistrarSpec) int {
	if spec.MinBackends == nil {
		return 1
	}
	return int(*spec.MinBackends)
}

// SetNames returns the sets to read: those that the spec names at this
// balancer, and former ones that are to be emptied.
func (r *Registrar) SetNames() []string {
	names := r.namedSets()
	if r.Spec.DeletionPolicy == v1alpha1.Deregister {
		for _, set := range r.Record.Sets {
			if len(set.Backends) > 0 && !slices.Contains(names, set.Name) {
				names = append(names, set.Name)
			}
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

func (r *Registrar) setRecord(name string) v1alpha1.SetRecord {
	return *cmp.Or(findSet(&r.Record, name), &v1alpha1.SetRecord{Name: name})
}

// byAge orders registrars oldest first. Creation times are whole seconds, so ties are common.
func byAge(a, b *Registrar) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
}
