package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/functions/nodeevents"
	"github.com/lbreg/lbreg/internal/bus"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
)

func balancerWake(w *World, registrars ...string) event.Event {
	return event.New(event.NewID(), "test", bus.WakeBalancer, w.LB.ID, time.Now(),
		bus.BalancerWake{Balancer: w.LB.ID, Registrars: registrars})
}

func nodeWake(n int, deleted *event.Node) event.Event {
	return event.New(event.NewID(), "test", bus.WakeNode, Name(n), time.Now(), bus.NodeWake{Deleted: deleted})
}

// awaitHandled waits until no wake-up is left in the queue.
func awaitHandled(w *World, b *bus.Bus, queue bus.Queue) {
	w.Helper()
	w.Eventually("the queue to empty", func() error {
		waiting, taken, err := b.Backlog(w.Context(), queue)
		if waiting > 0 || taken > 0 {
			return fmt.Errorf("%d are waiting and %d taken", waiting, taken)
		}
		return err
	})
}

func TestRepeatedAndLateEventsChangeNothing(t *testing.T) {
	w := suite.World(t)
	// This one is from before the other registrar came to the balancer.
	lonely := balancerWake(w, "web2")
	w.Serve(2)
	w.Register("web2", func(s *Spec) { s.Weight = 5 })
	w.AwaitCondition("web2", "Stalled=True Conflict")
	record := w.AwaitNodeCondition(1, "Ready=False Conflict")

	b, _ := connect(w, w.Rig.NATSURL())
	late := []bus.Wake{
		{Queue: bus.Queue{Function: bus.Reconcile, Lane: bus.Bulk}, Event: lonely},
		{Queue: bus.Queue{Function: bus.Reconcile, Lane: bus.Bulk}, Event: balancerWake(w, "deleted", Web, "web2")},
		{
			Queue: bus.Queue{Function: bus.NodeEvents, Lane: bus.Bulk},
			Event: nodeWake(1, &event.Node{Name: Name(1), UID: "an-earlier-machine"}),
		},
		{Queue: bus.Queue{Function: bus.NodeEvents, Lane: bus.Bulk}, Event: nodeWake(9, nil)},
		{Queue: bus.Queue{Function: bus.Status, Lane: bus.Bulk}, Event: nodeWake(9, nil)},
	}
	w.NoWrite(Web, func() {
		for range 2 {
			for _, wake := range late {
				w.Must(b.Wake(w.Context(), wake))
				awaitHandled(w, b, wake.Queue)
			}
			slices.Reverse(late)
		}
	})
	if after := w.AwaitNodeCondition(1, "Ready=False Conflict"); after.UID != record.UID ||
		after.DeletionTimestamp != nil {
		t.Error("the late event of an earlier machine's deletion took this one's NodeClean")
	}
	w.AwaitNoRecord(9)
}

func TestMalformedEventsAreParkedAndHoldUpNothing(t *testing.T) {
	w := suite.World(t)
	w.Serve(1)
	b, js := connect(w, w.Rig.NATSURL())

	misfits := map[bus.Function]event.Event{
		bus.Reconcile:  balancerWake(w, "../secrets"),
		bus.NodeEvents: balancerWake(w, Web),
		bus.Status:     event.New(event.NewID(), "test", bus.WakeRegistrar, "Not A Name", time.Now(), struct{}{}),
	}
	for function, misfit := range misfits {
		queue := bus.Queue{Function: function, Lane: bus.Bulk}
		w.Must(b.Wake(w.Context(), bus.Wake{Queue: queue, Event: misfit}))
		_, err := js.Publish(w.Context(), queue.Subject(nodeWake(7, nil)), []byte(`{"not": "an event"`))
		w.Must(err)
		awaitHandled(w, b, queue)
	}
	letters, err := b.DeadLetters(w.Context())
	w.Must(err)
	if len(letters) != 2*len(misfits) {
		t.Fatalf("the dead letters are %+v, want two for each function", letters)
	}
	for _, letter := range letters {
		w.Contains(letter.Error, "malformed event")
	}
	w.AddNode(2)
	w.AwaitNodeCondition(2, "Ready=True Serving")
}

func TestRecordIsMadeFromTheEventOfADeletedNode(t *testing.T) {
	w := suite.World(t)
	f := startFunctions(w)
	deleted := &event.Node{
		Name: Name(1), UID: "gone", Addresses: []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: IP(1)}},
	}
	w.Must((&nodeevents.Function{Kube: w.Kube, Log: f.log}).Handle(w.Context(), nodeWake(1, deleted)))
	record, err := w.Kube.NodeCleans.Get(w.Context(), Name(1), metav1.GetOptions{})
	w.Must(err)
	if record.DeletionTimestamp == nil || record.Spec.NodeUID != deleted.UID ||
		!slices.Equal(record.Spec.Addresses, deleted.Addresses) {
		t.Errorf("got %+v, want a deleted record of the event's node", record)
	}
	w.Must(f.status(0).Handle(w.Context(), nodeWake(1, nil)))
	w.AwaitNoRecord(1)
}
