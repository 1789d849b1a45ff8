package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
)

func TestNodeConditions(t *testing.T) {
	unread := func(r *registrar, _ *record) { r.Ledger = nil }
	removed := func(_ *registrar, b *record) { b.Sets[0].Backends = nil }
	for name, tc := range map[string]struct {
		asked bool
		// others are more registrars, after one with the edits.
		edits  []edit
		others []*registrar
		// says is the start of the Clean condition's message.
		want, says string
	}{
		"serving": {
			want: "Ready:Serving !Clean:Serving !Drained:Serving", says: "10.0.0.1:80 in web/http is not leaving",
		},
		"suspended for a long time": {
			edits: []edit{suspended}, want: "!Ready:Suspended !Clean:Suspended !Drained:Suspended",
		},
		"the balancer has not been read": {
			asked: true, edits: []edit{unread},
			want: "!Ready:DrainRequested !Clean:Progressing !Drained:Progressing",
			says: "web has yet to read its balancer",
		},
		"held": {
			asked: true, edits: []edit{hookHolds},
			want: "!Ready:DrainRequested !Clean:Tainted !Drained:Tainted",
			says: "10.0.0.1:80 in web/http is held (HeldByHook)",
		},
		"drained": {
			asked: true, edits: []edit{drained},
			want: "!Ready:DrainRequested !Clean:DrainRequested Drained:DrainRequested",
		},
		"removed": {asked: true, edits: []edit{removed}, want: "!Ready:DrainRequested Clean:Clean Drained:Clean"},
		"the registrar that is stuck is named first": {
			asked: true, edits: []edit{draining},
			others: []*registrar{synced(failing(v1alpha1.ReasonBalancerUnavailable, 3), func(r *registrar, _ *record) {
				r.Name = "dead"
			})},
			want: "!Ready:DrainRequested !Clean:BalancerUnavailable !Drained:BalancerUnavailable",
			says: "10.0.0.1:80 in dead/http stays while the sync fails",
		},
	} {
		addresses := []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}}
		node := &event.Node{Name: "a", UID: "1", Ready: true, Addresses: addresses}
		if tc.asked {
			node.Drain = &v1alpha1.DrainRequest{}
		}
		ncl := &v1alpha1.NodeClean{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.NodeCleanSpec{NodeUID: "1"}}
		registrars := append([]*registrar{synced(tc.edits...)}, tc.others...)
		for _, now := range []time.Time{time.Now(), time.Now().Add(time.Hour)} {
			setProgress(ncl, registrars, &snapshot.Snapshot{Nodes: []*event.Node{node}}, now)
		}
		clean := meta.FindStatusCondition(ncl.Status.Conditions, v1alpha1.CleanCondition)
		if got := shown(ncl.Status.Conditions); got != tc.want || !strings.HasPrefix(clean.Message, tc.says) {
			t.Errorf("%s: got %s, and Clean says %q", name, got, clean.Message)
		}
	}
}

func TestAHeldRemovalShowsNoDeadline(t *testing.T) {
	addresses := []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}}
	node := &event.Node{Name: "a", UID: "1", Ready: true, Addresses: addresses, Drain: &v1alpha1.DrainRequest{}}
	ncl := &v1alpha1.NodeClean{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: v1alpha1.NodeCleanSpec{NodeUID: "1"}}
	cluster := &snapshot.Snapshot{Nodes: []*event.Node{node}}
	setProgress(ncl, []*registrar{synced(draining, hookHolds)}, cluster, time.Now())

	steps := ncl.Status.Registrars[0].Steps
	if healthy := steps[len(steps)-1]; healthy.Reason != v1alpha1.ReasonHeldByHook {
		t.Errorf("the step is %+v", healthy)
	}
	if status := fmt.Sprint(ncl.Status); strings.Contains(status, "drains until") {
		t.Errorf("the status gives a time that has passed: %s", status)
	}
}
