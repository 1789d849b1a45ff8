package plan_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
)

type podEdit func(*event.Pod)

// podIP gives 10.2.1.1 for the pod a1, which runs on the node a.
func podIP(name string) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 2, name[0] - 'a' + 1, name[1] - '0'})
}

// pods adds ready pods of the Service default/app. Their names have no namespace, to keep the stories short.
func pods(names string, edits ...podEdit) action {
	return func(w *world) {
		for name := range strings.FieldsSeq(names) {
			w.names[podIP(name)] = name
			w.cluster.Pods = append(w.cluster.Pods, &event.Pod{
				Name: name, UID: types.UID(w.cause()), Created: w.now.Add(time.Duration(w.serial)), Node: name[:1],
				Addresses: []netip.Addr{podIP(name)}, Services: []string{"default/app"}, Ready: true,
			})
		}
		snapshot.SortPods(w.cluster.Pods)
		onPods(names, edits...)(w)
	}
}

func onPods(names string, edits ...podEdit) action {
	return func(w *world) {
		for _, pod := range w.cluster.Pods {
			if slices.Contains(strings.Fields(names), pod.Name) {
				for _, edit := range edits {
					edit(pod)
				}
				pod.Cause = w.cause()
			}
		}
	}
}

// unseen takes pods out of the snapshot, and vanish adds the proof that they are gone.
func unseen(names string) action {
	return func(w *world) {
		w.cluster.Pods = slices.DeleteFunc(w.cluster.Pods, func(p *event.Pod) bool { return slices.Contains(strings.Fields(names), p.Name) })
	}
}

func vanish(names string) action {
	return func(w *world) {
		onPods(names, func(p *event.Pod) { w.cluster.Departed[p.UID] = w.cause() })(w)
		unseen(names)(w)
	}
}

func starting(p *event.Pod)      { p.Ready = false }
func started(p *event.Pod)       { p.Ready = true }
func terminating(p *event.Pod)   { p.Terminating = true }
func unselected(p *event.Pod)    { p.Services = nil }
func held(p *event.Pod)          { p.Hold = &event.PodHold{Request: v1alpha1.Deletion, Requester: "admin"} }
func noReplacement(p *event.Pod) { p.Hold.NoReplacement = true }

func podAt(addresses ...string) podEdit {
	return func(p *event.Pod) {
		p.Addresses = nil
		for _, address := range addresses {
			p.Addresses = append(p.Addresses, netip.MustParseAddr(address))
		}
	}
}

func listens(name string, port int32, protocol string) podEdit {
	return func(p *event.Pod) {
		p.Ports = append(p.Ports, event.PodPort{Name: name, Port: port, Protocol: protocol})
	}
}

// app is the Service default/app, with the node port 30080 and the target port 8080.
func app(edits ...func(*event.Service)) action {
	return func(w *world) {
		service("app", 30080)(w)
		s := w.cluster.Service("default", "app")
		s.Selector, s.Ports[0].TargetPort = "app=web", intstr.FromInt32(8080)
		for _, edit := range edits {
			edit(s)
		}
	}
}

func targetPort(port string) func(*event.Service) {
	return func(s *event.Service) { s.Ports[0].TargetPort = intstr.Parse(port) }
}

func targets(kind v1alpha1.TargetType) specEdit {
	return func(s *spec) {
		s.Service = &v1alpha1.ServicePort{Namespace: "default", Name: "app", Port: intstr.FromInt32(80), TargetType: kind}
	}
}

// withPods has the nodes a, b and c, and registers pods.
func withPods(actions ...action) []action {
	return append(given(nodes("a b c"), app(), edit(targets(v1alpha1.TargetPod))), actions...)
}

func TestPodsJoin(t *testing.T) {
	tell(t, []story{
		{"once their containers are ready", withPods(pods("a1")), []step{
			{do: pods("b1 b2", starting), set: "a1:8080", check: skips("b1:PodNotReady b2:PodNotReady")},
			{do: onPods("b1 b2", started), writes: writes("add b1, b2 (PodJoined)"), set: "a1:8080 b1:8080 b2:8080"},
		}},
		{"with no node port", withPods(app(func(s *event.Service) { s.Ports[0].NodePort = 0 })), []step{
			{notices: "Warning/NoNodes", says: "check the pods of the Service default/app"},
			{do: pods("a1"), writes: writes("add a1 (PodJoined)")},
		}},
		{"each at its own number for a named port", withPods(app(targetPort("web"))), []step{{
			do:     all(pods("a1", listens("web", 81, "UDP"), listens("web", 80, "")), pods("b1", listens("web", 90, "")), pods("c1", listens("other", 80, ""))),
			writes: writes("add a1, b1 (PodJoined)"), set: "a1:80 b1:90", notices: "Warning/NoPort", says: "skips c1",
		}}},
		{"in the set's family", withPods(onSet(func(s *provider.Set) { s.Family = provider.IPv6 })), []step{{
			do:     all(pods("a1", podAt("10.2.1.1", "fd00::1")), pods("b1")),
			writes: writes("add a1 (PodJoined)"), set: "fd00::1:8080", notices: "Warning/NoAddress",
			check: func(t *testing.T, w *world) {
				equal(t, "family", w.registrars[0].Ledger.Balancers[0].Sets[0].PodFamily, "IPv6")
			},
		}}},
		{"by IPv4 if they have both", withPods(), []step{
			{do: pods("a1", podAt("fd00::1", "10.2.1.1")), writes: writes("add a1 (PodJoined)"), set: "a1:8080"},
		}},
		{"on selected nodes, excluded or not", withPods(on("a", pool("blue"), excluded), edit(selects("blue"))), []step{
			{do: pods("a1 b1"), writes: writes("add a1 (PodJoined)"), check: skips("b1:NotSelected")},
		}},
		{"with their node's instance only in the host's network", withPods(on("a b", instance("machine")), onSet(func(s *provider.Set) { s.WantsInstanceID = true })), []step{{
			do: all(pods("a1", podAt("10.0.0.1")), pods("b1")), writes: writes("add a1, b1 (PodJoined)"),
			check: func(t *testing.T, w *world) {
				equal(t, "instances", w.changes[0].After.InstanceID+","+w.changes[1].After.InstanceID, "machine,")
			},
		}}},
		{"not from a Service without a selector", withPods(pods("a1")), []step{
			{do: app(func(s *event.Service) { s.Selector = "" }), notices: "Error/ServiceUnavailable", says: "has no selector", set: "a1:8080"},
		}},
	})
}

func TestReasonsForAPodToDrain(t *testing.T) {
	for reason, do := range map[v1alpha1.Reason]action{
		v1alpha1.ReasonPodLeaving:     onPods("a1", held),
		v1alpha1.ReasonPodTerminating: onPods("a1", terminating),
		v1alpha1.ReasonPodNotReady:    onPods("a1", starting),
		v1alpha1.ReasonNotSelected:    onPods("a1", unselected),
		v1alpha1.ReasonTainted:        on("a", scaledDown),
		v1alpha1.ReasonNodeNotReady:   on("a", notReady),
		v1alpha1.ReasonDrainRequested: on("a", asked(v1alpha1.DrainRequest{})),
		v1alpha1.ReasonEvicting:       on("a", cordoned, func(n *event.Node) { n.Holds = []event.Hold{{}} }),
	} {
		tell(t, []story{{string(reason), withPods(pods("a1 b1")), []step{{
			do: do, wait: time.Hour, set: "b1:8080", ledger: "b1",
			writes: writes(fmt.Sprintf("drain a1 (%s)", reason), fmt.Sprintf("+1m0s remove a1 (%s)", reason)),
		}}}})
	}
}

func TestPodsThatVanish(t *testing.T) {
	tell(t, []story{
		{"go at once, even the last and while healthy", withPods(pods("a1")), []step{
			{do: vanish("a1"), writes: writes("remove a1 (PodGone)"), set: none, notices: "Warning/NoNodes"},
		}},
		{"go while their Service is missing", withPods(pods("a1 b1")), []step{
			{do: all(service("app", 0), vanish("a1")), writes: writes("remove a1 (PodGone)"), set: "b1:8080", notices: "Error/ServiceUnavailable"},
		}},
		{"stay until that is proven", withPods(pods("a1 b1")), []step{
			{do: unseen("a1"), wait: time.Hour, set: "a1:8080 b1:8080", ledger: "a1 b1"},
		}},
		{"leave nothing to the next pod at their address", withPods(pods("a1 b1")), []step{
			{do: onPods("a1", terminating), writes: writes("drain a1 (PodTerminating)")},
			{do: all(vanish("a1"), pods("a2", podAt("10.2.1.1"))), writes: writes("remove a1 (PodGone)", "add a2 (PodJoined)"), ledger: "a2 b1"},
		}},
		{"leave nothing to the next pod of their name", withPods(pods("a1 b1")), []step{
			{do: all(vanish("a1"), pods("a1", starting)), writes: writes("remove a1 (PodGone)"), set: "b1:8080"},
		}},
		{"pass on no backend when two swap their addresses", withPods(pods("a1 b1")), []step{{
			do:     all(onPods("a1", podAt("10.2.2.1")), onPods("b1", podAt("10.2.1.1"))),
			writes: writes("remove a1, b1 (AddressChanged)", "add a1, b1 (PodJoined)"),
		}}},
		{"include one that loses its address", withPods(pods("a1")), []step{
			{do: onPods("a1", podAt("10.9.9.9")), writes: writes("remove a1 (AddressChanged); add a1 (PodJoined)"), set: "10.9.9.9:8080"},
		}},
	})
}

func TestLeavingPodsAndMinBackends(t *testing.T) {
	tell(t, []story{
		{"as many go as the set can spare", withPods(pods("a1 b1 c1"), edit(atLeast(2))), []step{
			{do: onPods("a1 b1 c1", held), writes: writes("drain a1 (PodLeaving)"), notices: "Warning/BelowMinBackends"},
			{do: vanish("a1"), writes: writes("remove a1 (PodGone)"), notices: "Warning/BelowMinBackends"},
			{do: pods("a2"), writes: writes("add a2 (PodJoined)", "drain b1 (PodLeaving)"), notices: "Warning/BelowMinBackends"},
		}},
		{"with no replacement coming, all but the last go", withPods(pods("a1 b1"), edit(atLeast(2))), []step{
			{do: onPods("a1 b1", held), notices: "Warning/BelowMinBackends"},
			{do: onPods("a1 b1", noReplacement), writes: writes("drain a1 (PodLeaving)"), notices: "Warning/BelowMinBackends"},
		}},
		{"the earlier request goes first, so that every set keeps the same pod", withPods(pods("a1 b1")), []step{
			{do: all(onPods("b1", held), onPods("a1", held)), writes: writes("drain b1 (PodLeaving)"), notices: "Warning/BelowMinBackends"},
		}},
		{"one that cannot wait needs no health report of the others", withPods(pods("a1 b1")), []step{
			{do: all(health(provider.HealthUnknown, atPort(8080)), onPods("a1", held)), notices: "Warning/HealthUnknown"},
			{do: onPods("a1", noReplacement), writes: writes("drain a1 (PodLeaving)")},
		}},
		{"a terminating pod goes before one that can wait", withPods(pods("a1 b1")), []step{
			{do: all(onPods("a1", held), onPods("b1", terminating)), writes: writes("drain b1 (PodTerminating)"), notices: "Warning/BelowMinBackends"},
		}},
		{"the pods of one leaving node go one at a time", withPods(pods("a1 a2")), []step{
			{do: on("a", scaledDown), notices: "Warning/BelowMinBackends"},
			{do: onPods("a1", held), writes: writes("drain a1 (PodLeaving)"), notices: "Warning/BelowMinBackends"},
			{do: pods("b1"), writes: writes("add b1 (PodJoined)", "drain a2 (Tainted)")},
		}},
		{"Karpenter's taint alone drains half", withPods(pods("a1 a2 b1 c1")), []step{
			{do: on("a b", taints(snapshot.KarpenterTaint)), writes: writes("drain a1, a2 (Tainted)"), notices: "Warning/AwaitingEviction"},
		}},
	})
}

func TestChangingWhatIsRegistered(t *testing.T) {
	asNodes := given(nodes(numbered(1, 9)), nodes("a b"), app(), pods("a1 b1"), edit(targets(v1alpha1.TargetNode)))
	podsUnknown := health(provider.HealthUnknown, atPort(8080))
	nodesUnknown := health(provider.HealthUnknown, atPort(30080))
	aFails := health(provider.Unhealthy, func(b provider.Backend) bool { return b.Address == netip.MustParseAddr("10.0.0.1") })
	drains := func(want int) func(*testing.T, *world) {
		return func(t *testing.T, w *world) {
			equal(t, "draining", strings.Count(w.backends("http"), "draining"), want)
		}
	}
	nodeNames := "a, b, n00001, n00002, n00003 and 6 more"
	tell(t, []story{
		{"nodes stay until every pod is healthy, however few the pods", asNodes, []step{
			{do: all(podsUnknown, edit(targets(v1alpha1.TargetPod))), writes: writes("add a1, b1 (PodJoined)"), notices: "Warning/AwaitingReplacement", check: confirmed(false)},
			{
				do: health(provider.Unhealthy, func(b provider.Backend) bool { return b.Address == podIP("b1") }), wait: time.Hour,
				notices: "Error/Unreachable", says: "the pod b1 fails its health check at 10.2.2.1:8080", check: confirmed(false),
			},
			{do: allHealthy, writes: writes("drain " + nodeNames + " (TargetTypeChanged)"), check: drains(11)},
			{wait: time.Hour, writes: writes("+1m0s remove " + nodeNames + " (TargetTypeChanged)"), set: "a1:8080 b1:8080", check: confirmed(true)},
		}},
		{"nodes go on joining and leaving while the pods cannot be reached", given(nodes("a b"), app(), pods("a1"), edit(targets(v1alpha1.TargetNode))), []step{
			{
				do:     all(health(provider.Unhealthy, atPort(8080)), edit(targets(v1alpha1.TargetPod))),
				writes: writes("add a1 (PodJoined)"), notices: "Error/Unreachable", check: confirmed(false),
			},
			{do: on("b", scaledDown), writes: writes("drain b (Tainted)"), notices: "Error/Unreachable"},
			{do: all(podsUnknown, nodes("c")), writes: writes("add c (NodeJoined)"), notices: "Error/Unreachable"},
			{do: allHealthy, writes: writes("drain a, c (TargetTypeChanged)")},
		}},
		{"a node drains while the pods' health is unknown", given(nodes("a b"), app(), pods("a1"), edit(targets(v1alpha1.TargetNode))), []step{
			{do: all(podsUnknown, edit(targets(v1alpha1.TargetPod))), writes: writes("add a1 (PodJoined)"), notices: "Warning/AwaitingReplacement"},
			{do: on("b", scaledDown), writes: writes("drain b (Tainted)"), notices: "Warning/AwaitingReplacement"},
		}},
		{"nodes stay while there is no pod", asNodes, []step{
			{do: all(vanish("a1 b1"), edit(targets(v1alpha1.TargetPod))), wait: time.Hour, notices: "Warning/BelowMinBackends Warning/NoNodes", check: drains(0)},
		}},
		{"pods of a former selector stay until the nodes are healthy, and still leave when they must", withPods(pods("a1 b1 c1")), []step{
			{
				do:     all(health(provider.Unhealthy, atPort(30080)), onPods("a1 b1 c1", unselected), edit(targets(v1alpha1.TargetNode))),
				writes: writes("add a, b, c (NodeJoined)"), notices: "Error/Unreachable Warning/Unreachable",
			},
			{do: all(vanish("a1"), onPods("b1", held)), writes: writes("remove a1 (PodGone); drain b1 (PodLeaving)"), notices: "Error/Unreachable Warning/Unreachable"},
			{do: allHealthy, writes: writes("drain c1 (TargetTypeChanged)")},
		}},
		{"pods go on being replaced while the nodes cannot be reached", withPods(pods("a1 b1")), []step{
			{
				do:     all(health(provider.Unhealthy, atPort(30080)), edit(targets(v1alpha1.TargetNode))),
				writes: writes("add a, b, c (NodeJoined)"), notices: "Error/Unreachable", says: "keeps using pods", check: confirmed(false),
			},
			{do: all(pods("a2"), onPods("a1", held)), writes: writes("drain a1 (PodLeaving); add a2 (PodJoined)"), notices: "Error/Unreachable"},
			{do: vanish("a1 a2 b1"), writes: writes("remove a1, a2, b1 (PodGone)"), notices: "Error/Unreachable Warning/NoHealthyBackend"},
			{do: pods("c1"), writes: writes("add c1 (PodJoined)"), notices: "Error/Unreachable"},
			{do: allHealthy, wait: time.Hour, writes: writes("drain c1 (TargetTypeChanged)", "+1m0s remove c1 (TargetTypeChanged)"), check: confirmed(true)},
			{do: aFails, ledger: "a b c"},
		}},
		{"pods are replaced while OCI reports no health, before and after a node has failed", withPods(pods("a1 b1")), []step{
			{do: all(nodesUnknown, edit(targets(v1alpha1.TargetNode))), writes: writes("add a, b, c (NodeJoined)"), notices: "Warning/AwaitingReplacement"},
			{do: pods("a2"), writes: writes("add a2 (PodJoined)"), notices: "Warning/AwaitingReplacement", check: confirmed(false)},
			{do: health(provider.Unhealthy, atPort(30080)), notices: "Error/Unreachable"},
			{do: all(nodesUnknown, pods("b2")), writes: writes("add b2 (PodJoined)"), notices: "Error/Unreachable", says: "is not known now"},
			{do: allHealthy, writes: writes("drain a1, a2, b1, b2 (TargetTypeChanged)")},
		}},
		{"pods that have gone do not return for one node that fails", withPods(pods("a1")), []step{
			{do: all(aFails, edit(targets(v1alpha1.TargetNode))), writes: writes("add a, b, c (NodeJoined)"), notices: "Error/Unreachable"},
			{do: vanish("a1"), writes: writes("remove a1 (PodGone)")},
			{do: pods("a2"), ledger: "a b c"},
		}},
		{"a new selector adds before it drains", withPods(pods("a1 b1")), []step{
			{
				do:     all(health(provider.HealthUnknown, func(b provider.Backend) bool { return b.Address == podIP("b2") }), onPods("a1 b1", unselected), pods("a2 b2")),
				writes: writes("add a2, b2 (PodJoined)"), notices: "Warning/AwaitingReplacement",
			},
			{do: allHealthy, writes: writes("drain a1, b1 (NotSelected)")},
		}},
		{"a new target port adds before it drains", withPods(pods("a1")), []step{
			{do: app(targetPort("9090")), writes: writes("add a1 (PodJoined)", "drain a1 (Replaced)"), set: "a1:8080(draining) a1:9090"},
		}},
	})
}
