package install_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestANewPodIsReadyBeforeItHasTheVolume(t *testing.T) {
	t.Parallel()
	s := newSite(t, install.New(t))
	s.Deploy("standalone")
	s.admitPod("deployment/lbreg-2")
	pod := s.Pod("deployment/lbreg")
	old := s.Start(pod())
	s.addNode(1)
	s.register()
	s.await(1)

	nats := s.Port().String()
	next := s.Start(pod("LBREG_NATS_LISTEN=" + nats))
	next.AwaitMetric("lbreg_leader", 0, 0)
	old.Stop()
	s.addNode(2)
	s.await(1, 2)
	output, err := s.Lbreg("events", "--nats", nats, "--type=node.added")
	s.Must(err)
	if strings.Count(output, "worker-1") != 1 || strings.Contains(output, "holds nothing") {
		t.Errorf("the new pod did not go on with the history:\n%s", output)
	}
	s.nothingRefused()
}

func TestKnativeAfterANodeDies(t *testing.T) {
	t.Parallel()
	k := install.New(t).StartKnative(2 * time.Second)
	s := newSite(t, k.Install)
	s.addNode(1)
	s.Must(discard(s.CreateNode(t.Context(), "dead", "10.9.9.9", sandbox.NotReady())))
	addPod := func(name, node string, change func(*corev1.Pod)) {
		template := s.Template("ksvc/lbreg-reconcile")
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name, pod.Spec.NodeName, pod.Labels["serving.knative.dev/service"] = name, node, "lbreg-reconcile"
		change(pod)
		s.Must(discard(s.Client.CoreV1().Pods(rig.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})))
	}
	// Pods are listed by name, so the leader has passed over the others when it deletes the last.
	addPod("a-starting", "worker-1", func(*corev1.Pod) {})
	addPod("b-not-a-function", "dead", func(p *corev1.Pod) { delete(p.Labels, "serving.knative.dev/service") })
	addPod("c-not-lbreg", "dead", func(p *corev1.Pod) { delete(p.Labels, "app.kubernetes.io/name") })
	addPod("d-stranded", "dead", func(*corev1.Pod) {})
	leader := k.StartBridge()
	check.Eventually(t, "only the stranded function to be deleted", func() error {
		deleted := s.Ctl("get", "pods", "--namespace", rig.Namespace,
			"--output=jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}")
		if deleted != "d-stranded" {
			return fmt.Errorf("these are being deleted: %q", deleted)
		}
		return nil
	})

	t.Log("the status and a metric say when no activator is ready")
	s.register()
	for _, step := range []struct {
		ready float64
		says  bool
	}{{0, true}, {1, false}} {
		s.Must(s.Apply(t.Context(), fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: activator, namespace: default, labels: {kubernetes.io/service-name: activator-service}}
addressType: IPv4
endpoints: [{addresses: [10.9.9.10], targetRef: {kind: Pod, name: activator}, conditions: {ready: %t}}]
`, step.ready > 0)))
		leader.AwaitMetric("lbreg_knative_activators_ready", step.ready, step.ready)
		check.Eventually(t, "lbreg status", func() error {
			if output, _ := s.Lbreg("status"); strings.Contains(output, "no Knative activator") != step.says {
				return fmt.Errorf("it printed:\n%s", output)
			}
			return nil
		})
	}
	s.nothingRefused()
}

func discard[T any](_ T, err error) error { return err }
