package oncall_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// runPod writes a pod of the Service edge/app, and returns its UID.
func (s site) runPod(name, address, ready string) string {
	s.t.Helper()
	s.ctl(`run --image=app --labels=app=app --overrides={"spec":{"nodeName":"worker-1"}}`, name)
	s.setStatus("pod/"+name, fmt.Sprintf(`{phase: Running, podIP: %s, podIPs: [{ip: %[1]s}],
		conditions: [{type: ContainersReady, status: %q}, {type: Ready, status: %[2]q}]}`, address, ready))
	return s.ctl("get --output=jsonpath={.metadata.uid} pod", name)
}

func TestPodsAsBackends(t *testing.T) {
	t.Parallel()
	s := newSite(t, "edge")
	s.startStandalone()
	s.expect(1, "wait pod/app-0 -n edge --for=clean", "no registrar has targetType Pod in the namespace edge")
	s.ctl("create service clusterip app --tcp=80:8080")
	old := s.runPod("app-0", "10.244.0.1", "True")
	s.runPod("app-1", "10.244.0.2", "True")
	s.ctl("patch lbr/shop --type=merge", `--patch=spec: {port: null, drain: {timeout: 1s},
		service: {namespace: edge, name: app, port: 80, targetType: Pod}}`)
	s.await("why 10.0.0.1:30080", `worker-1 \(10.0.0.1:30080\) is out`)
	s.runPod("app-2", "10.244.0.3", "False")
	reader := s.asReader()

	reader.await("status", "NODE +POD +STATE", "10.244.0.1:8080 +worker-1 +edge/app-0 +Healthy")
	reader.expect(0, "status -o json", `"podUID": "`+old)
	s.expect(0, "plan", "NODE +POD +WHY", "keep +10.244.0.1:8080 +worker-1 +edge/app-0", "skip +- +worker-1 +edge/app-2 +PodNotReady")
	reader.expect(0, "why edge/app-0", `edge/app-0 \(10.244.0.1:8080\) is in set web`, old+", on node worker-1")
	reader.await("why edge/app-2", "edge/app-2 is out of set web", "PodNotReady")
	reader.expect(0, "why 10.244.0.3", "edge/app-2 is out of set web")
	reader.expect(0, "why worker-1", `edge/app-1 \(.*\) is in`)
	reader.expect(1, "why app-0", "give a pod as NAMESPACE/POD")
	reader.expect(4, "wait pod/app-0 -n edge --for=clean --timeout=1s", "10.244.0.1:8080 in shop/web is not leaving")
	if r := s.await("doctor", "0 failed, 0 not checked"); strings.Contains(r.stdout, "lbreg.dev/inject") {
		t.Errorf("pods that are backends need no label:\n%s", r.stdout)
	}

	// The pod comes back with its name and its address. A wait that began before is for the old one.
	var output check.Output
	wait := reader.command(t.Context(), "wait pod/app-0 -n edge --for=clean --timeout=2m")
	wait.Stdout, wait.Stderr = &output, &output
	s.Must(wait.Start())
	output.Shows(t, "is not leaving")
	s.ctl("delete pod app-0 --force --grace-period=0")
	current := s.runPod("app-0", "10.244.0.1", "True")
	if err := wait.Wait(); err != nil {
		t.Errorf("%v:\n%s", err, &output)
	}
	for _, subject := range []string{"edge/app-0", "pod/edge/app-0", "10.244.0.1:8080"} {
		reader.await("why "+subject, "is in set web", current, "add, rule PodJoined", "is out of set web", old, "PodGone")
	}
	if r := reader.expect(0, "why "+old, "is out of set web", "pod edge/app-0: deleted"); strings.Contains(r.stdout, "is in set") {
		t.Errorf("the old pod is taken for the new one:\n%s", r.stdout)
	}

	// The cause of a pod's drain may be its node's.
	s.expect(0, "drain worker-1 --force")
	reader.await("why edge/app-1", "cause +node worker-1: admin asked for a drain")

	s.ctl("set env deployment/lbreg deployment/lbreg-2 LBREG_ADMISSION_SERVICE=")
	s.ctl("delete pod --force", first, second)
	s.diagnose("warning admission: shop has targetType Pod")
}
