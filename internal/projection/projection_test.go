package projection_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// cluster is a projector over caches that hold the node "a" and the registrar "web".
type cluster struct {
	*testing.T
	*projection.Projector
	caches projection.Caches
	node   *corev1.Node
	web    *v1alpha1.LBRegistrar
	now    time.Time
}

func newCluster(t *testing.T, spec v1alpha1.LBRegistrarSpec) *cluster {
	c := &cluster{
		T: t, Projector: projection.New("cluster", nil), node: sandbox.Node("a", "10.0.0.1"),
		caches: projection.NewCaches(),
		web:    &v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "web"}, Spec: spec},
	}
	c.node.UID = "first"
	c.step("node.added", "registrar.added")
	return c
}

// step advances a minute, to the node and the registrar as they now are, and checks the events.
func (c *cluster) step(want ...string) {
	c.Helper()
	trimmed, _ := projection.Trim(c.node.DeepCopy())
	if err := c.caches.Nodes.Update(trimmed); err != nil {
		c.Fatal(err)
	}
	c.now = c.now.Add(time.Minute)
	var got []string
	for _, unsent := range c.Advance(c.now, c.caches, []*v1alpha1.LBRegistrar{c.web}, projection.Dirty{Nodes: sets.New("a")}).Events {
		e := unsent()
		got = append(got, strings.TrimPrefix(e.Type(), "dev.lbreg."))
	}
	if !slices.Equal(got, want) {
		c.Fatalf("got the events %q, want %q", got, want)
	}
}

func (c *cluster) seen() *event.Node { return c.Snapshot(c.now).Node("a") }

func TestOnlyWhatARegistrarAsksAboutIsNews(t *testing.T) {
	c := newCluster(t, v1alpha1.LBRegistrarSpec{})
	c.node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
	c.node.Labels["pool"] = "blue"
	sandbox.WithTaint("unrelated")(c.node)
	c.web.Status.Phase = v1alpha1.RegistrarReady
	c.step()

	c.web.Generation, c.web.Spec.NodeSelector = 2, &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "blue"}}
	if c.step("registrar.changed"); c.seen().Labels["pool"] != "blue" {
		t.Errorf("the label did not come into scope: %+v", c.seen())
	}
	c.node.Labels["pool"] = "green"
	c.step("node.changed")
}

func TestExcludeLabelCountsUnlessItIsFalse(t *testing.T) {
	for value, want := range map[string]bool{"": true, "true": true, "karpenter": true, "false": false, "0": false} {
		c := newCluster(t, v1alpha1.LBRegistrarSpec{})
		if c.node.Labels[corev1.LabelNodeExcludeBalancers] = value; want {
			c.step("node.changed")
		} else {
			c.step()
		}
		if c.seen().Excluded != want {
			t.Errorf("%q: excluded is %t", value, !want)
		}
	}
}

func TestAddressesHaveOneSpelling(t *testing.T) {
	node := sandbox.Node("a", "FD00:0::01", sandbox.WithAddress(corev1.NodeExternalIP, "::ffff:192.0.2.1"), sandbox.WithAddress(corev1.NodeHostName, "10.0.0.2"))
	for _, unusable := range []string{"", "0.0.0.0", "fe80::1%eth0", "a.example"} {
		sandbox.WithAddress(corev1.NodeInternalIP, unusable)(node)
	}
	want := []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "fd00::1"}, {Type: v1alpha1.ExternalIP, Address: "192.0.2.1"}}
	if got := projection.Addresses(node); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReturningNameIsAnotherMachine(t *testing.T) {
	c := newCluster(t, v1alpha1.LBRegistrarSpec{})
	record := projection.NewRecord("a", "first", nil)
	record.Spec.Drain = &v1alpha1.DrainRequest{}
	if err := c.caches.NodeCleans.Add(record); err != nil {
		t.Fatal(err)
	}
	c.step("nodeclean.changed")

	c.web.Ledger = &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{Sets: []v1alpha1.SetRecord{{Backends: []v1alpha1.BackendRecord{{NodeUID: "first"}}}}}}}
	c.node.UID = "second"
	if c.step("node.deleted", "node.added"); c.seen().Drain != nil {
		t.Error("it inherited the drain")
	}
	if c.step(); c.Snapshot(c.now).Departed["first"] == "" {
		t.Error("the cause of the deletion was dropped while a ledger lists the node")
	}
	c.web.Ledger = nil
	if c.step(); len(c.Snapshot(c.now).Departed) > 0 {
		t.Error("the cause of the deletion outlived the ledger")
	}
}

func TestRestartReportsOnlyWhatChangedMeanwhile(t *testing.T) {
	c := newCluster(t, v1alpha1.LBRegistrarSpec{})
	restart := func(cluster types.UID) { c.Projector = projection.New(cluster, c.Snapshot(c.now)) }
	restart("cluster")
	c.step()
	restart("cluster")
	c.node.Spec.Unschedulable = true
	c.step("node.changed")
	restart("another")
	c.step("node.added", "registrar.added")
}

func TestReadingKeepsItsTimeWhileItsPodsCannotBeSeen(t *testing.T) {
	gate := v1alpha1.ReadinessGate{Name: "pod", JSONPath: "{.metadata.labels.state}", Pod: &v1alpha1.PodSelector{Namespace: "edge"}}
	c := newCluster(t, v1alpha1.LBRegistrarSpec{ReadinessGates: []v1alpha1.ReadinessGate{gate}})
	pods := cache.NewIndexer(cache.MetaNamespaceKeyFunc, projection.Indexers())
	if err := pods.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"state": "warm"}}, Spec: corev1.PodSpec{NodeName: "a"}}); err != nil {
		t.Fatal(err)
	}
	visible := map[string]cache.Indexer{snapshot.PodsKey(gate.Pod): pods}
	c.caches.Pods = visible
	c.step("node.changed")
	since := c.now

	for _, c.caches.Pods = range []map[string]cache.Indexer{nil, visible} {
		c.step()
		if blind := len(c.Snapshot(c.now).Blind) > 0; blind != (c.caches.Pods == nil) {
			t.Errorf("blind is %t", blind)
		}
		if r := c.seen().Readings; len(r) != 1 || !r[0].Since.Equal(since) || !slices.Equal(r[0].Values, []string{"warm"}) {
			t.Errorf("the readings are %+v", r)
		}
	}
}

func TestAValueThatIsMissingFromTheStartHasToLastToo(t *testing.T) {
	c := newCluster(t, v1alpha1.LBRegistrarSpec{
		Drain:          v1alpha1.Drain{OnNotReady: true},
		ReadinessGates: []v1alpha1.ReadinessGate{{JSONPath: "{.metadata.labels.warm}", StabilizeFor: &metav1.Duration{Duration: time.Hour}}},
	})
	began := c.now
	if c.step(); len(c.seen().Readings) != 1 || !c.seen().Readings[0].Since.Equal(began) {
		t.Errorf("got the readings %+v, want an empty one since %s", c.seen().Readings, began)
	}
}

func TestSignsThatANodeCannotServe(t *testing.T) {
	notReady := func(message string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Status.Conditions[0].Status, n.Status.Conditions[0].Message = corev1.ConditionFalse, message
		}
	}
	for name, tc := range map[string]struct {
		edit                    func(*corev1.Node)
		shuttingDown, noNetwork bool
	}{
		"the kubelet's announcement": {edit: notReady("[PLEG is not healthy, node is shutting down]"), shuttingDown: true},
		"out of service":             {edit: sandbox.WithTaint("node.kubernetes.io/out-of-service"), shuttingDown: true},
		"stopped in the cloud":       {edit: sandbox.WithTaint("node.cloudprovider.kubernetes.io/shutdown"), shuttingDown: true},
		"merely NotReady":            {edit: notReady("container runtime is down")},
		"no network": {noNetwork: true, edit: func(n *corev1.Node) {
			n.Status.Conditions = append(n.Status.Conditions,
				corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, v1alpha1.LBRegistrarSpec{})
			tc.edit(c.node)
			c.step("node.changed")
			if n := c.seen(); n.ShuttingDown != tc.shuttingDown || n.NetworkUnavailable != tc.noNetwork {
				t.Errorf("got %+v", n)
			}
		})
	}
}

func TestATerminatingEndpointIsNotReady(t *testing.T) {
	trimmed, _ := projection.Trim(&discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		Endpoints: []discoveryv1.Endpoint{
			{NodeName: new("a"), Conditions: discoveryv1.EndpointConditions{Ready: new(true), Terminating: new(true)}},
			{NodeName: new("b")},
		},
	})
	caches := projection.NewCaches()
	check.NoError(t, caches.Slices.Add(trimmed))
	if got := caches.ReadyEndpoints("shop/web"); len(got) != 1 || got[0].Node != "b" {
		t.Errorf("got %v, want only b", got)
	}
}

func TestAFirstStartLogsTheNodesOfRegistrarsFirst(t *testing.T) {
	caches := projection.NewCaches()
	for i := range 300 {
		trimmed, _ := projection.Trim(sandbox.Node(fmt.Sprintf("n%03d", i), "10.0.0.1", sandbox.WithLabel("pool", fmt.Sprint(i))))
		check.NoError(t, caches.Nodes.Add(trimmed))
	}
	web := &v1alpha1.LBRegistrar{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1alpha1.LBRegistrarSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "299"}}},
		Ledger: &v1alpha1.Ledger{Balancers: []v1alpha1.BalancerRecord{{
			Sets: []v1alpha1.SetRecord{{Backends: []v1alpha1.BackendRecord{{Node: "n007"}}}},
		}}},
	}
	delta := projection.New("cluster", nil).Advance(time.Time{}, caches, []*v1alpha1.LBRegistrar{web}, projection.Dirty{})
	var causes []string
	for _, unsent := range delta.Events[:delta.Causes] {
		causes = append(causes, unsent().Subject())
	}
	if !slices.Equal(causes, []string{"n007", "n299", "web"}) || len(delta.Events) != 301 {
		t.Errorf("the causes among %d events are %q", len(delta.Events), causes)
	}
}
