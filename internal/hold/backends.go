package hold

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/provider"
)

// recoveryTime is how long a backend that has just joined may fail its checks, and still be waited for.
const recoveryTime = 30 * time.Second

// backend is a record in a ledger, and where it is.
type backend struct {
	*v1alpha1.BackendRecord
	registrar *v1alpha1.LBRegistrar
	balancer  *v1alpha1.BalancerRecord
	set       *v1alpha1.SetRecord
}

// backendIndex has each backend under the UID of its node, and under that of its pod.
type backendIndex map[types.UID][]backend

func indexBackends(registrars []*v1alpha1.LBRegistrar) backendIndex {
	index := backendIndex{}
	for _, r := range registrars {
		if r.Ledger == nil {
			continue
		}
		for i := range r.Ledger.Balancers {
			balancer := &r.Ledger.Balancers[i]
			for set, record := range balancer.Backends() {
				b := backend{record, r, balancer, ledger.FindSet(balancer, set)}
				if index[b.NodeUID] = append(index[b.NodeUID], b); b.PodUID != "" {
					index[b.PodUID] = append(index[b.PodUID], b)
				}
			}
		}
	}
	return index
}

// of returns a pod's backends, or a node's with those of its pods. It leaves out registrars that do not write.
func (index backendIndex) of(owner types.UID) []backend {
	return slices.DeleteFunc(slices.Clone(index[owner]), func(b backend) bool { return !b.registrar.Writes() })
}

func (b backend) String() string {
	kind := "node"
	if b.Pod != "" {
		kind = "pod"
	}
	return fmt.Sprintf("%s %s in set %q of registrar %s", kind, b.Owner(), b.set.Name, b.registrar.Name)
}

// peers yields the backends of other nodes and pods in the set.
func (b backend) peers() iter.Seq[*v1alpha1.BackendRecord] {
	return func(yield func(*v1alpha1.BackendRecord) bool) {
		for i := range b.set.Backends {
			if peer := &b.set.Backends[i]; peer.OwnerUID() != b.OwnerUID() && !yield(peer) {
				return
			}
		}
	}
}

// drainIsOver reports whether the backend gets no new traffic, and its connections have had their time.
// The write that then removes it, or takes it offline, need not be waited for.
func (b backend) drainIsOver(now time.Time) bool {
	if b.Leaving == "" || b.DrainStart == nil || b.Held != "" && !b.Drained {
		return false
	}
	finishing := b.Pending == v1alpha1.ActionRemove || b.Pending == v1alpha1.ActionDrain && b.OwnsOffline
	return b.Drained || finishing || olderThan(b.DrainStart, b.registrar.Spec.DrainTimeout(), now)
}

// drainVerdict says whether the backend has drained. Candidates are the nodes that can replace it,
// besides those in the ledger.
func (b backend) drainVerdict(candidates sets.Set[string], now time.Time) verdict {
	switch failure := b.balancer.Failure; {
	case b.drainIsOver(now):
		return verdict{}
	case b.Held == v1alpha1.ReasonBelowMinBackends && !b.replaceable(candidates, now):
		return b.lastBackend()
	case b.awaitsPeers():
		return b.awaitingReplacement()
	case b.Held != "":
		return waitFor(v1alpha1.ReasonDraining, "%s cannot drain (%s): see kubectl describe lbregistrar %s",
			b, b.Held, b.registrar.Name)
	case failure != nil:
		return waitFor(v1alpha1.ReasonDraining, "%s has not drained, and the sync fails (%s): see lbreg status",
			b, failure.Reason)
	case b.DrainStart == nil:
		return waitFor(v1alpha1.ReasonDraining, "%s is about to drain", b)
	}
	return waitFor(v1alpha1.ReasonDraining, "%s is draining", b)
}

// awaitsPeers reports whether the backend is held until more of the others are healthy.
func (b backend) awaitsPeers() bool {
	return b.Held == v1alpha1.ReasonBelowMinBackends || b.Held == v1alpha1.ReasonHealthUnknown
}

func (b backend) lastBackend() verdict {
	return giveUp(v1alpha1.ReasonLastBackend, "%s cannot drain, since fewer than minBackends (%d) would be left, "+
		"so requests may fail; add a node, or a replica on another node", b, b.registrar.Spec.MinSize())
}

func (b backend) awaitingReplacement() verdict {
	return waitFor(v1alpha1.ReasonAwaitingReplacement, "%s drains when enough other backends are healthy", b)
}

// replaceable reports whether enough other backends are healthy, or can be expected to be soon.
func (b backend) replaceable(candidates sets.Set[string], now time.Time) bool {
	candidates, expected := candidates.Clone(), 0
	for peer := range b.peers() {
		returns := peer.Leaving == v1alpha1.ReasonPodLeaving && peer.Pod == ""
		broken := peer.Standby ||
			provider.Health(peer.Health) == provider.Unhealthy && olderThan(peer.Since, recoveryTime, now)
		if returns || peer.Leaving == "" && !broken {
			expected++
			candidates.Delete(peer.Node)
		}
	}
	return expected+candidates.Len() >= b.registrar.Spec.MinSize()
}

// servingPeers counts the other backends that are healthy, and that no hold is draining.
func (b backend) servingPeers(draining sets.Set[types.UID]) (all, atSamePort int) {
	port := b.AddrPort().Port()
	for peer := range b.peers() {
		if peer.Leaving != "" || !ledger.Good(&b.registrar.Spec, peer) || draining.Has(peer.NodeUID) {
			continue
		}
		if all++; peer.AddrPort().Port() == port {
			atSamePort++
		}
	}
	return all, atSamePort
}
