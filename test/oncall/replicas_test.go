package oncall_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// replica is the NATS of one pod, with no lbreg around it.
type replica struct {
	*server.Server
	*bus.Bus
}

func newReplica(t *testing.T, events ...event.Event) replica {
	s := natstest.New(t, "")
	b := natstest.Bus(t, s.ClientURL())
	_, err := natstest.Ensure(t, b.NewKeeper(bus.Storage{}))
	check.NoError(t, err)
	check.NoError(t, b.RelayReads(t.Context()))
	check.NoError(t, b.Log(t.Context(), events...))
	return replica{s, b}
}

func added(node string) event.Event {
	return event.New(event.NewID(), "bridge", event.NodeAdded, node, time.Now(), event.NodeChange{After: &event.Node{Name: node}})
}

func (s site) giveLease(namespace, pod string) {
	s.t.Helper()
	s.Must(s.Apply(s.t.Context(), fmt.Sprintf(`{apiVersion: coordination.k8s.io/v1, kind: Lease,
		metadata: {name: lbreg, namespace: %s}, spec: {holderIdentity: %s_X, renewTime: %q}}`,
		namespace, pod, time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z"))))
}

func TestTheLeaderAnswersAndElseAnyReplica(t *testing.T) {
	t.Parallel()
	s := newSite(t, "edge")
	s.expect(1, "events", "cannot reach lbreg's NATS in the cluster of context sandbox", "not installed")
	s.applyStandalone()
	s.expect(1, "events", "no pod .* is running: see kubectl -n edge get pods")

	both := added("in-both")
	a, b := newReplica(t, both), newReplica(t, both)
	s.addPod("deployment/lbreg", first, "host-1", a.ClientURL())
	s.addPod("deployment/lbreg-2", second, "host-2", b.ClientURL())
	s.expect(1, "events", "the Secret edge/lbreg-nats-reader does not exist")
	// A NATS of the user's own in the pod, which takes no login.
	s.ctl("set env deployment/lbreg LBREG_NATS_URL=nats://localhost:4222")
	s.addPod("deployment/lbreg", "a-sidecar", "host-1", b.ClientURL())
	s.expect(0, "events", "through pod edge/a-sidecar", "in-both")
	s.ctl("delete pod a-sidecar --force")
	s.ctl("create secret generic lbreg-nats-reader --from-literal=password=any")
	s = s.asReader()
	for _, leader := range []string{first, second} {
		s.giveLease("edge", leader)
		s.expect(0, "events", `Answered by the cluster of context sandbox \(https://.*\), through pod edge/`+leader, "in-both")
	}
	if export := s.expect(0, "events -o json").stdout; !strings.HasPrefix(export, "{") || strings.Contains(export, "Answered") {
		t.Errorf("the export is not only JSON:\n%s", export)
	}

	// The leader's node is dead, though its pod still looks ready. Then nothing listens in the pod.
	s.kubelet.targets.Store(second+":4222", "")
	s.expect(0, "why in-both", "through pod edge/"+first)
	s.kubelet.targets.Delete(second + ":4222")
	s.expect(0, "deadletters list", "through pod edge/"+first, "No dead letters")
	s.kubelet.targets.Store(second+":4222", b.Addr().String())

	var output check.Output
	follow := s.command(t.Context(), "events --follow")
	follow.Stdout, follow.Stderr = &output, &output
	s.Must(follow.Start())
	output.Shows(t, "in-both")
	b.Shutdown()
	s.Must(a.Log(t.Context(), added("after-the-loss")))
	output.Shows(t, "after-the-loss")
	if got := output.String(); strings.Count(got, "in-both") != 1 || strings.Contains(got, "gap") {
		t.Errorf("following the other replica repeated an event, or made up a gap:\n%s", got)
	}
	s.Must(follow.Process.Kill())
	_ = follow.Wait()

	a.Shutdown()
	s.expect(1, "events", second+": .*connection refused", first+": .*connection refused")
	s.giveLease("default", "another")
	s.expect(1, "events", "more than one lbreg, in the namespaces default, edge")
	s.diagnose("failed leader: the cluster has more than one lbreg")
}

func TestANamedClusterIsNeverAnsweredByAnothersNATS(t *testing.T) {
	t.Parallel()
	rigs := make([]*rig.Rig, 2)
	for i := range rigs {
		r, err := rig.New(t.Context(), sandbox.New(t, sandbox.Options{}))
		check.NoError(t, err)
		defer r.Close()
		_, err = r.CreateNode(t.Context(), fmt.Sprint("of-cluster-", i), "10.0.0.1")
		check.NoError(t, err)
		lbreg, err := r.Run()
		check.NoError(t, err)
		defer lbreg.Kill()
		rigs[i] = r
	}
	// Each lbreg runs outside its cluster, and the environment names the first one's NATS.
	ask := func(cluster *rig.Rig, code int, patterns ...string) {
		t.Helper()
		check.Eventually(t, "lbreg events", func() error {
			cmd := rigs[0].Command(t.Context(), "events", "--kubeconfig", cluster.Kubeconfig)
			output, _ := cmd.CombinedOutput()
			return result{code: cmd.ProcessState.ExitCode(), stdout: string(output)}.match(code, patterns...)
		})
	}
	ask(rigs[0], 0, "through the lbreg outside the cluster", "of-cluster-0")
	ask(rigs[1], 1, "is another cluster's\n$")
}
