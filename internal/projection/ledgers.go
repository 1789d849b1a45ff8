package projection

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
)

// Joiner joins cached registrars with their cached ledgers. It is for one goroutine.
type Joiner struct {
	last    map[string]join
	orphans sets.Set[types.UID]
}

type join struct {
	registrar, joined *v1alpha1.LBRegistrar
	ledgers           []*v1alpha1.LBLedger
}

// Orphan is an LBLedger whose registrar is gone.
type Orphan struct {
	Registrar, Balancer string
	// New means that it was not an orphan at the last call.
	New bool
}

// Join returns the registrars with their ledgers, sorted by name. A registrar
// is the same pointer as at the last call unless it or its ledger has changed.
func (j *Joiner) Join(
	registrars []*v1alpha1.LBRegistrar, ledgers []*v1alpha1.LBLedger,
) (joined []*v1alpha1.LBRegistrar, orphans []Orphan) {
	slices.SortFunc(registrars, func(a, b *v1alpha1.LBRegistrar) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(ledgers, func(a, b *v1alpha1.LBLedger) int { return cmp.Compare(a.Name, b.Name) })
	byRegistrar, next := ledger.ByRegistrar(ledgers), make(map[string]join, len(registrars))
	for _, r := range registrars {
		entry, own := j.last[r.Name], byRegistrar[r.Name]
		if entry.registrar != r || !slices.Equal(entry.ledgers, own) {
			entry = join{registrar: r, ledgers: own, joined: ledger.Join(r, own...)}
		}
		next[r.Name], joined = entry, append(joined, entry.joined)
	}

	orphaned := sets.New[types.UID]()
	for _, object := range ledgers {
		if r := next[object.Spec.Registrar].registrar; r == nil || r.UID != object.Spec.RegistrarUID {
			orphaned.Insert(object.UID)
			orphans = append(orphans, Orphan{object.Spec.Registrar, object.Spec.Record.ID, !j.orphans.Has(object.UID)})
		}
	}
	j.last, j.orphans = next, orphaned
	return joined, orphans
}
