package oncall_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/test/rig"
)

func TestOnKnative(t *testing.T) {
	t.Parallel()
	admin := newSite(t, rig.Namespace)
	k := admin.StartKnative(time.Hour)
	bridge := k.StartBridge()
	admin.addPod("statefulset/lbreg-nats", "lbreg-nats-0", "host-1", k.NATS.Addr().String())
	admin.addPod("deployment/lbreg-bridge", "lbreg-bridge-5d8f7c9b4-aaaaa", "host-1", "")
	admin.addPod("deployment/lbreg-bridge", "lbreg-bridge-5d8f7c9b4-bbbbb", "host-2", "")
	admin.register()
	reader := admin.asReader()

	reader.await("why worker-1", "through pod lbreg-system/lbreg-nats-0", "is in set web")
	reader.expect(1, "deadletters redrive --all", "log in as operator, which lbreg-reader does not allow")
	admin.expect(0, "deadletters redrive --all")
	stale := []string{"LBREG_NATS_USER=reader", "LBREG_NATS_PASSWORD=of-another-cluster"}
	admin.Must(reader.run("events", stale...).match(1, "unset LBREG_NATS_USER"))

	const ready = `{conditions: [{type: Ready, status: "True"}]}`
	admin.setStatus("ksvc/lbreg-nodeevents", ready)
	admin.setStatus("ksvc/lbreg-reconcile", `{conditions: [{type: Ready, status: "False", reason: RevisionMissing}]}`)
	reader.expect(1, "doctor", "FAILED +functions .*lbreg-reconcile is not ready: RevisionMissing",
		"FAILED +functions +Knative has not seen the Service lbreg-status", "FAILED +functions +Knative has no ready activator")
	admin.setStatus("ksvc/lbreg-reconcile", ready)
	admin.setStatus("ksvc/lbreg-status", ready)
	activate := func(name, node string) {
		admin.addPod("deployment/lbreg-bridge", name, node, "")
		admin.ctl("label pod", name, "app=activator", "role=activator", "app.kubernetes.io/name-")
	}
	activate("activator-1", "host-1")
	admin.diagnose("warning functions: Knative's activators are on one node")
	activate("activator-2", "host-2")
	admin.await("doctor", strings.Repeat("ok +permissions .*\n", 4), "0 with a warning, 0 failed, 0 not checked")
	admin.ctl("delete secret lbreg-nats-status")
	admin.diagnose("failed Secrets: the Secret lbreg-nats-status does not exist")

	// The reader's requests go through a bridge.
	bridge.Stop()
	reader.expect(1, "why worker-1", "reads through a bridge, and none is running")
	admin.expect(0, "why worker-1", "is in set web")
}
