package judge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// Ledgers gives [Clean] once no ledger lists the node. With no UID, any node of the name counts.
func Ledgers(registrars []*v1alpha1.LBRegistrar, name string, uid types.UID) Verdict {
	var entries []string
	for _, r := range registrars {
		for set, b := range r.Status.Ledger.Backends() {
			if uid != "" && b.NodeUID == uid || uid == "" && b.Node == name {
				entries = append(entries, fmt.Sprintf("%s in %s/%s %s", b.Address, r.Name, set, progress(r, b)))
			}
		}
	}
	if len(entries) == 0 {
		return verdict(Clean, "no ledger lists it")
	}
	slices.Sort(entries)
	return Verdict{Waiting, strings.Join(slices.Compact(entries), "; ")}
}

func progress(r *v1alpha1.LBRegistrar, b *v1alpha1.BackendRecord) string {
	switch {
	case r.Suspended():
		return "stays while the registrar is suspended"
	case r.Spec.DryRun:
		return "stays while the registrar is a dry run"
	case !b.Registered:
		return "is not confirmed absent"
	case b.Leaving == "":
		return "is not leaving"
	case b.Held != "":
		return fmt.Sprintf("is held (%s)", b.Held)
	case b.Drained:
		return "is drained, and kept registered on request"
	case b.DrainStart != nil && b.Pending != v1alpha1.ActionRemove:
		return fmt.Sprintf("is draining (%s)", b.Leaving)
	}
	return fmt.Sprintf("is leaving (%s)", b.Leaving)
}
