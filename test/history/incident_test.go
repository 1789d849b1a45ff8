package history_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

var record = flag.String("record", "", "save the incident's export in this file")

// firstExport was made by the first release. Every later one must read it, so it is never recorded again.
const firstExport = "testdata/export-v1.jsonl"

func incidentRegistrar() *v1alpha1.LBRegistrar {
	r := rig.Registrar("web", ocisim.LoadBalancerID("shop"), "web", 30080)
	r.Spec.Drain.Timeout = &metav1.Duration{Duration: time.Second}
	return r
}

func TestAnIncidentIsExplainedAndReplayed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r, err := rig.New(ctx, sandbox.New(t, sandbox.Options{}))
	check.NoError(t, err)
	defer r.Close()
	live, registrar := source("--nats="+r.NATSURL()), incidentRegistrar()
	balancer := r.Sim.AddBalancer(registrar.Spec.LoadBalancerID)
	balancer.AddSet("web", ocisim.SetOptions{})
	balancer.Add("web", ocisim.Backend{Address: "10.0.0.9", Port: 30080, Weight: 1})

	var lbreg *process.Process
	start := func() {
		lbreg, err = r.Run()
		check.NoError(t, err)
	}
	create := func(number int, options ...sandbox.NodeOption) {
		_, err := r.CreateNode(ctx, nodeName(number), fmt.Sprint("10.0.0.", number), options...)
		check.NoError(t, err)
	}
	patch := func(number int, patch string) {
		nodes := r.Client.CoreV1().Nodes()
		_, err := nodes.Patch(ctx, nodeName(number), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		check.NoError(t, err)
	}
	remove := func(number int) {
		check.NoError(t, r.Client.CoreV1().Nodes().Delete(ctx, nodeName(number), metav1.DeleteOptions{}))
	}
	edit := func(patch string) {
		_, err := r.Kube.Registrars.Patch(ctx, "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		check.NoError(t, err)
	}
	settle := func(numbers ...int) {
		t.Helper()
		var want []string
		for _, number := range numbers {
			want = append(want, fmt.Sprintf("10.0.0.%d:30080", number))
		}
		check.Eventually(t, fmt.Sprint("the set to be ", want), func() error {
			got := balancer.Endpoints("web")
			stored, err := r.Kube.FindRegistrar(ctx, "web")
			if err != nil {
				return err
			}
			record := stored.Ledger.Balancer(balancer.ID)
			synced := meta.IsStatusConditionTrue(stored.Status.Conditions, v1alpha1.SyncedCondition)
			if !slices.Equal(got, want) || record.Write != nil || !synced {
				return fmt.Errorf("it is %v, and the ledger %+v", got, record)
			}
			return nil
		})
	}
	logged := func(text string) { live.await(t, "events", text) }

	create(1)
	create(2)
	create(3)
	create(8, sandbox.NotReady())
	create(9)
	start()
	defer func() { lbreg.Kill() }()
	_, err = r.Kube.Registrars.Create(ctx, registrar, metav1.CreateOptions{})
	check.NoError(t, err)
	settle(1, 2, 3, 9)

	remove(1)
	settle(2, 3, 9)

	// While the registrar is suspended, a cordon follows the taint and becomes the node's last event.
	edit(`{"metadata":{"annotations":{"` + v1alpha1.SuspendedAnnotation + `":"true"}}}`)
	logged("suspended")
	patch(2, `{"spec":{"taints":[{"key":"`+scaleDown+`","effect":"NoSchedule"}]}}`)
	logged("taint " + scaleDown + " added")
	patch(2, `{"spec":{"unschedulable":true}}`)
	logged("cordoned")
	edit(`{"metadata":{"annotations":{"` + v1alpha1.SuspendedAnnotation + `":null}}}`)
	settle(3, 9)
	remove(2)

	balancer.FailWork(2, ocisim.InternalError, "The service had a fault.")
	create(4)
	settle(3, 4, 9)

	balancer.Remove("web", "10.0.0.3:30080")
	edit(`{"metadata":{"annotations":{"` + v1alpha1.SyncAnnotation + `":"1"}}}`)
	settle(3, 4, 9)
	create(5)
	settle(3, 4, 5, 9)

	// Had the restart logged anything of its own, it would come ahead of the deletion.
	// Changes of health are left out, since they follow the balancer's checks and not the restart.
	const events = "events --type node,nodeclean,registrar,write"
	before := live.expect(t, 0, events)
	// The next process finds the deletion by comparing the cluster with the checkpoint.
	messages := natstest.Bus(t, r.NATSURL())
	check.Eventually(t, "the checkpoint", func() error {
		s, err := messages.ReadCheckpoint(ctx)
		if err == nil && s.Node(nodeName(5)) == nil {
			return errors.New("it lacks the last node")
		}
		return err
	})
	lbreg.Kill()
	remove(5)
	start()
	settle(3, 4, 9)
	added, kept := strings.CutPrefix(live.expect(t, 0, events), before)
	if !kept || strings.Count(added, "\n") != 4 || !strings.Contains(added, "lbreg was not running") {
		t.Errorf("a restart and a deletion should add a gap, the deletion, a decision and an outcome; got:\n%s", added)
	}

	explainsTheIncident(t, live, 1)
	export := live.expect(t, 0, "events -o json")
	lbreg.Kill()
	explainsTheIncident(t, exportOf(t, export), 1)
	lacks(t, export, "PRIVATE KEY")
	if *record != "" {
		check.NoError(t, os.WriteFile(*record, []byte(export), 0o600))
	}
}

func TestTheFirstExportStillReads(t *testing.T) {
	t.Parallel()
	explainsTheIncident(t, "--file="+firstExport, 0)
}

func explainsTheIncident(t *testing.T, s source, gaps int) {
	t.Helper()
	s.expect(t, 0, "why worker-1", "is out of set web", "cause +node worker-1: deleted", "remove, rule NodeGone",
		`confirmed +request sim-\d+`)
	for _, subject := range []string{"worker-2", "10.0.0.2", "10.0.0.2:30080"} {
		s.expect(t, 0, "why "+subject, "is out of set web", "cause +node worker-2: taint "+scaleDown+" added\n",
			"drain, rule Tainted", "confirmed", "remove after draining", "confirmed", "No write has followed",
			"deleted")
	}
	lacks(t, s.expect(t, 0, "why worker-3", "is in set web", "add, rule Drift", "confirmed"), "cause")
	s.expect(t, 0, "why worker-4", "is in set web", "cause +node worker-4: appeared",
		"failed +2 times.*The service had a fault.*request sim-", "decided +add", "confirmed")
	s.expect(t, 0, "why worker-5", "is out of set web", "cause +node worker-5: deleted", "NodeGone", "confirmed")
	s.expect(t, 0, "why worker-8", "is out of set web", "NodeNotReady", "inferred")
	s.expect(t, 0, "why worker-9", "is in set web", "Serving", "inferred")
	s.expect(t, 1, "why worker", `the log has nothing on "worker"`)

	decisions := strings.Count(s.expect(t, 0, "events --type write.decided"), " write.decided ")
	s.expect(t, 0, "replay",
		fmt.Sprintf("Decisions: %d the same, 0 different, 0 unknown. Gaps in the log: %d", decisions, gaps))
	with := func(edit func(*v1alpha1.LBRegistrar)) string {
		registrar := incidentRegistrar()
		edit(registrar)
		manifest, err := yaml.Marshal(registrar)
		check.NoError(t, err)
		return "replay --with " + fileOf(t, string(manifest))
	}
	s.expect(t, 0, with(func(*v1alpha1.LBRegistrar) {}), " 0 different, 0 unknown", "cannot be known")
	s.expect(t, 1, with(func(r *v1alpha1.LBRegistrar) { r.Spec.MinBackends = new(int32(3)) }),
		"- would not drain worker-2", "BelowMinBackends", " 2 different")
	s.expect(t, 1, with(func(r *v1alpha1.LBRegistrar) { r.Spec.Weight = 5 }), `\+ would add worker-1 .*weight 5`)
	s.expect(t, 2, with(func(r *v1alpha1.LBRegistrar) {
		r.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "edge"}}
		r.Spec.BackendSetName = "api"
	}), "did not record the label pool, the backends of the set api", "0 the same, 0 different")
	s.expect(t, 2, with(func(r *v1alpha1.LBRegistrar) { r.Name = "other" }),
		`no decision here is by a registrar named "other"`)
}
