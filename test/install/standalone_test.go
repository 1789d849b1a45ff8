package install_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func (s site) awaitLease(namespace string) (lease *coordinationv1.Lease) {
	s.t.Helper()
	check.Eventually(s.t, "the Lease", func() (err error) {
		lease, err = s.Client.CoordinationV1().Leases(namespace).Get(s.t.Context(), election.LeaseName,
			metav1.GetOptions{})
		return err
	})
	return lease
}

func TestOneProcessOnABareCluster(t *testing.T) {
	t.Parallel()
	s := newSite(t, install.New(t))
	s.Must(s.InstallCRDs(t.Context()))
	profiles := s.Port().String()
	start := func() *install.Process {
		cmd := s.Command(t.Context(), "run")
		cmd.Env = append(cmd.Env, "LBREG_NAMESPACE=later", "LBREG_PROFILE_ADDR="+profiles)
		return s.Start(cmd)
	}

	t.Log("it creates the missing namespace of its Lease")
	p := start()
	s.addNode(1)
	s.register()
	s.await(1)
	holder := *s.awaitLease("later").Spec.HolderIdentity

	for url, want := range map[string]string{
		p.OpsURL + "/healthz?verbose":                   "[+]ping ok\n[+]workers ok\n[+]nats ok\n[+]election ok\nok",
		p.OpsURL + "/readyz?verbose&exclude=kubernetes": "[+]kubernetes excluded\n[+]nats ok\n[+]bridge ok\nok",
		p.OpsURL + "/configz":                           `"LBREG_NAMESPACE": "later"`,
		"http://" + profiles + "/debug/pprof/":          "goroutine",
	} {
		s.awaitPage(url, want)
	}
	if _, err := install.Get(p.OpsURL + "/debug/pprof/"); err == nil {
		t.Error("profiles are served beside the metrics")
	}

	t.Log("release --all refuses while it runs")
	output, err := s.Lbreg("release", "--all")
	if err == nil {
		t.Error("release --all succeeded")
	}
	contains(t, output, holder, "kubectl -n later scale deployment")
	s.await(1)

	t.Log("after kill -9 it takes its own Lease back")
	p.Kill()
	p = start()
	p.AwaitMetric("lbreg_leader", 1, 1)
	if lease := s.awaitLease("later"); *lease.Spec.HolderIdentity != holder ||
		*lease.Spec.LeaseTransitions != 0 || strings.Contains(s.Logs(), "standing by") {
		t.Errorf("it waited for the Lease to expire: %v", lease.Spec)
	}

	t.Log("an outage of the API server ends its leadership, and shows in the metrics, but fails no liveness check")
	s.StopAPIServer()
	p.AwaitMetric("lbreg_leader", 0, 0)
	p.AwaitMetric("lbreg_snapshot_age_seconds", 10, math.Inf(1))
	_, err = install.Get(p.OpsURL + "/healthz")
	s.Must(err)
	body, _ := install.Get(p.OpsURL + "/readyz")
	contains(t, body, "[-]kubernetes failed")
	s.Must(s.StartAPIServer(t.Context()))
	s.addNode(2)
	s.await(1, 2)

	t.Log("a clean stop releases the Lease")
	p.Stop()
	if holder := s.awaitLease("later").Spec.HolderIdentity; *holder != "" {
		t.Errorf("%s still holds the Lease", *holder)
	}
}

func TestStandaloneUnderItsOwnPermissions(t *testing.T) {
	t.Parallel()
	s := newSite(t, install.New(t))
	s.Deploy("standalone")
	s.admitPod("deployment/lbreg")
	p := s.Start(s.Pod("deployment/lbreg")("LBREG_RESYNC=1s"))
	s.addNode(1)
	s.addNode(2)
	s.register()
	s.await(1, 2)
	s.Ctl("delete", "node", "worker-2")
	s.await(1)

	t.Log("resyncs that change nothing move the metrics, and nothing else")
	reads := fmt.Sprintf(`lbreg_provider_calls_total{balancer=%q,operation="read",result="OK"}`, s.balancer.ID)
	awaitReads := func(more float64) { p.AwaitMetric(reads, p.AwaitMetric(reads, 1, math.Inf(1))+more, math.Inf(1)) }
	// Status trails reconcile, and the bridge's log trails status.
	awaitReads(2)
	check.Eventually(t, "the queues to empty", func() error { return install.Idle(p.OpsURL) })
	awaitReads(2)
	traces := func() string {
		return fmt.Sprint(s.Ctl("get", "lbregistrars,nodecleans", "--output=jsonpath={..resourceVersion}"),
			" ", s.logged(), " ", len(s.balancer.Writes()))
	}
	before := traces()
	awaitReads(3)
	p.AwaitMetric(`lbreg_registrar_sync_age_seconds{registrar="web"}`, 0, 1)
	if after := traces(); after != before {
		t.Errorf("versions, events and writes went from %s to %s", before, after)
	}
	s.nothingRefused()
	s.changesOneAnnotationOfANode("lbreg")

	t.Log("a Secret of another namespace needs the component that the condition names")
	secret, err := s.Client.CoreV1().Secrets(rig.Namespace).Get(t.Context(), rig.KeySecret, metav1.GetOptions{})
	s.Must(err)
	s.Must(s.PutSecret(t.Context(), "team", rig.KeySecret, secret.Data))
	s.Ctl("patch", "lbregistrar", "web", "--type=merge",
		`--patch={"spec":{"apiKey":{"privateKey":{"namespace":"team"}}}}`)
	const component = "deploy/components/secret-reader"
	check.Eventually(t, "the condition", func() error {
		if conditions := s.Ctl("get", "lbregistrar", "web",
			"--output=jsonpath={.status.conditions}"); !strings.Contains(conditions, component) {
			return errors.New(conditions)
		}
		return nil
	})
	p.AwaitMetric(`lbreg_registrar_sync_age_seconds{registrar="web"}`, 2, math.Inf(1))
	s.Ctl("apply", "--namespace=team", "--validate=strict", "--kustomize", s.Path(component))
	s.await(1)

	t.Log("without permission to take the Lease it says so, and stops")
	p.Stop()
	output, err := s.Pod("deployment/lbreg")("LBREG_NAMESPACE=team").CombinedOutput()
	if err == nil {
		t.Error("it ran")
	}
	contains(t, string(output), "grant get, create and update on the Lease team/lbreg")
}

// logged counts the messages of the streams that keep history.
func (s site) logged() (count uint64) {
	s.t.Helper()
	_, js := natstest.Connect(s.t, s.NATSURL())
	for stream := range js.ListStreams(s.t.Context()).Info() {
		if name := stream.Config.Name; name == "LBREG_EVENTS" || name == "LBREG_INPUTS" {
			count += stream.State.Msgs
		}
	}
	if count == 0 {
		s.t.Fatal("nothing was ever logged")
	}
	return count
}
