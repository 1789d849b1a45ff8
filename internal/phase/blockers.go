package phase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/target"
	"github.com/lbreg/lbreg/internal/text"
)

// Node identifies a node. With no UID, any node of the name counts.
type Node struct {
	Name string
	UID  types.UID
	// Exists is false once the Node is deleted.
	Exists bool
	Labels labels.Set
	// IsPod means that the rest is of a pod, whose Name is namespace/name.
	IsPod bool
}

func (n Node) owns(b *v1alpha1.BackendRecord) bool {
	name, uid := b.Node, b.NodeUID
	if n.IsPod {
		name, uid = b.Pod, b.PodUID
	}
	return name == n.Name && (uid == n.UID || n.UID == "")
}

// Blocker is something that keeps a node from being clean.
type Blocker struct {
	// State is that of a backend, or empty for a balancer that has not been read.
	State   ledger.State
	Reason  v1alpha1.Reason
	Message string
	// stuck means that it does not end by itself.
	stuck bool
}

// Blockers returns what keeps a node from being clean, with what does not end by itself first.
func Blockers(registrars []*v1alpha1.LBRegistrar, node Node) []Blocker {
	var stuck, moving []Blocker
	for _, r := range registrars {
		for _, id := range r.BalancerIDs() {
			for _, blocker := range blockersAt(r, id, node) {
				if blocker.stuck {
					stuck = append(stuck, blocker)
				} else {
					moving = append(moving, blocker)
				}
			}
		}
	}
	return append(stuck, moving...)
}

// Describe joins the messages of the first few blockers.
func Describe(blockers []Blocker) string {
	const few = 4
	var messages []string
	for _, blocker := range blockers[:min(len(blockers), few)] {
		messages = append(messages, blocker.Message)
	}
	if len(blockers) > few {
		messages = append(messages, fmt.Sprintf("and %d more", len(blockers)-few))
	}
	return strings.Join(messages, "; ")
}

func blockersAt(r *v1alpha1.LBRegistrar, balancer string, node Node) (blockers []Blocker) {
	record, where := ledger.FindBalancer(r, balancer), r.Name
	if r.Ledger != nil && len(r.Ledger.Balancers) > 1 || len(r.Spec.BalancerIDs()) > 1 {
		where += "/" + r.Spec.BalancerName(balancer)
	}
	reason, cause := stoppedBy(r, record)
	// A balancer may hold backends from before lbreg, which are adopted at the first read.
	if len(record.Sets) == 0 && slices.Contains(r.Spec.BalancerIDs(), balancer) && mayAdopt(r, node) {
		message := where + " has yet to read its balancer, where the node may be serving"
		if reason != "" {
			message += ": " + cause
		}
		return []Blocker{{Reason: cmp.Or(reason, v1alpha1.ReasonProgressing), Message: message, stuck: reason != ""}}
	}
	for set, b := range record.Backends() {
		if !node.owns(b) {
			continue
		}
		blocker := Blocker{State: ledger.StateOf(b), Reason: reason, Message: "stays while " + cause, stuck: true}
		if reason == "" {
			blocker.Reason, blocker.Message = progressOf(record, b)
			blocker.stuck = b.Held != "" || b.Refusal != nil
		}
		if !node.Exists && b.Leaving == "" {
			blocker.Reason = v1alpha1.ReasonNodeGone // a registrar that cannot sync has not recorded it
		}
		// Pods come and go in every rollout, and each new message would cost a write to the NodeClean.
		subject := b.Address
		if b.Pod != "" && !node.IsPod {
			subject = "a pod"
		}
		blocker.Message = fmt.Sprintf("%s in %s/%s %s", subject, where, set, blocker.Message)
		if !slices.Contains(blockers, blocker) {
			blockers = append(blockers, blocker)
		}
	}
	return blockers
}

func mayAdopt(r *v1alpha1.LBRegistrar, node Node) bool {
	selector, err := target.Selector(&r.Spec)
	addsNodes := err == nil && !r.Spec.DryRun && r.DeletionTimestamp == nil
	if node.IsPod {
		return addsNodes && node.Exists && slices.ContainsFunc(r.Spec.Sources(), func(s v1alpha1.Source) bool {
			return s.TargetsPods() && strings.HasPrefix(node.Name, s.Service.Namespace+"/")
		})
	}
	return addsNodes && node.Exists && selector.Matches(node.Labels)
}

// stoppedBy says why the registrar changes nothing at a balancer. The reason is empty if it does.
func stoppedBy(r *v1alpha1.LBRegistrar, record *v1alpha1.BalancerRecord) (v1alpha1.Reason, string) {
	switch failure := record.Failure; {
	case r.Suspended():
		return v1alpha1.ReasonSuspended,
			fmt.Sprintf("the registrar is suspended (to go on, run: lbreg unsuspend %s)", r.Name)
	case r.Spec.DryRun:
		return v1alpha1.ReasonDryRun, "the registrar is a dry run"
	case r.Status.LedgerError(record.ID) != "":
		return v1alpha1.ReasonLedgerNotSaved, "its ledger cannot be saved (" + r.Status.LedgerError(record.ID) + ")"
	case failure != nil && failure.Reason != v1alpha1.ReasonRefused && failure.Attempts >= ledger.LastingFailure:
		return failure.Reason, fmt.Sprintf("the sync fails (%s: %s)",
			failure.Reason, text.Truncate(failure.Message, 200))
	}
	return "", ""
}

func progressOf(record *v1alpha1.BalancerRecord, b *v1alpha1.BackendRecord) (v1alpha1.Reason, string) {
	switch state := ledger.StateOf(b); {
	case !b.Registered:
		return cmp.Or(b.Leaving, v1alpha1.ReasonProgressing), "is not confirmed absent"
	case state == ledger.Serving:
		return v1alpha1.ReasonServing, "is not leaving"
	case b.Held != "":
		why := "a safeguard keeps it in"
		if i := slices.IndexFunc(record.Notices, func(n v1alpha1.Notice) bool { return n.Reason == b.Held }); i >= 0 {
			why += ": " + record.Notices[i].Message
		}
		return b.Leaving, fmt.Sprintf("is held (%s), as %s", b.Held, why)
	case b.Refusal != nil:
		return v1alpha1.ReasonRefused, fmt.Sprintf("cannot leave, as the balancer refuses the change (%s)", b.Leaving)
	case state == ledger.Drained:
		return b.Leaving, "is drained, and stays registered"
	case state == ledger.Draining:
		return b.Leaving, fmt.Sprintf("is draining (%s)", b.Leaving)
	}
	return b.Leaving, fmt.Sprintf("is leaving (%s)", b.Leaving)
}
