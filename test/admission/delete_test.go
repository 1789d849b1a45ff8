package admission

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/sandbox"
)

func TestADeletionWaitsForTheDrain(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyLocal)
	// kubectl sees only a slow call.
	w.Kubectl("-n", shop, "delete", "pod", "web-1", "--wait=false")
	if writes := w.Rig.Sim.Writes(); !writes[len(writes)-1].Wanted[0].Drain {
		t.Errorf("the pod was deleted before its node had drained: %+v", writes[len(writes)-1].Wanted)
	}
	w.syncSlice()
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 2, 3))
	w.awaitNoHold()
	w.AwaitEvent("web-1", "Normal Drained", "The deletion of pod shop/web-1")
	w.Contains(w.Lbreg("why", "n1"), "deletion of pod shop/web-1 released (Drained)")

	w.drainsLong()
	err := w.deleteOnce(w.Context(), "web-2", metav1.DeleteOptions{}).Error()
	w.expectHeld(err, "lbreg holds pod shop/web-2")
	// Ten retries, each after a wait of 8 s, must span the hold's 645 s.
	if seconds, ok := apierrors.SuggestsClientDelay(err); !ok || 10*(seconds+8) < 645 {
		t.Errorf("Retry-After is %d", seconds)
	}
}

func TestSomeRequestsAreNeverHeld(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyCluster)
	w.drainsLong()
	passes := func(name string, options metav1.DeleteOptions) {
		t.Helper()
		w.Must(w.deleteOnce(w.Context(), name, options).Error())
		w.expectNoHold()
	}
	passes("web-1", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	passes("web-1", *metav1.NewDeleteOptions(0))

	if other := w.runPod(shop, "other", 1, map[string]string{"app": "other"}); len(other.Spec.ReadinessGates) > 0 {
		t.Error("a pod that no balancer reaches has a gate")
	}
	passes("other", metav1.DeleteOptions{})

	w.EditNode(2, sandbox.NotReady())
	passes("web-2", metav1.DeleteOptions{})

	w.runPod(shop, "web-4", 1, webApp)
	w.Must(w.Kube.CoreV1().Pods(shop).DeleteCollection(w.Context(), metav1.DeleteOptions{},
		metav1.ListOptions{FieldSelector: "metadata.name=web-4"}))
	w.expectNoHold()

	w.Kubectl("delete", "namespace", shop, "--wait=false")
	passes("web-3", metav1.DeleteOptions{})
}

func TestAForgedReviewDrainsNothing(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyLocal)
	configuration, err := w.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Get(w.Context(), admission.Name, metav1.GetOptions{})
	w.Must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	review, err := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		Namespace: shop, Name: "web-1", Operation: admissionv1.Delete,
		Object: runtime.RawExtension{Raw: []byte("{}")}, OldObject: runtime.RawExtension{Object: w.pod("web-1")},
	}})
	w.Must(err)
	for _, path := range []string{"/", "/delete", "/evict", "/guess/delete", "/guess/evict", "/%20/delete"} {
		answer, err := client.Post(w.url+path, "application/json", bytes.NewReader(review))
		w.Must(err)
		if w.Must(answer.Body.Close()); answer.StatusCode != http.StatusNotFound {
			t.Errorf("%s: got %s", path, answer.Status)
		}
	}
	w.expectNoHold()
}

func TestNothingIsInTheWayOnceLbregHasGone(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyCluster)
	w.drainsLong()
	annotated := func(want bool) func() error {
		return func() error {
			node, err := w.Kube.CoreV1().Nodes().Get(context.Background(), "n1", metav1.GetOptions{})
			if err == nil && metav1.HasAnnotation(node.ObjectMeta, v1alpha1.DelayDeletionAnnotation) != want {
				err = fmt.Errorf("its annotations are %v", node.Annotations)
			}
			return err
		}
	}
	w.Eventually("cluster-autoscaler's annotation", annotated(true))
	w.expectHeld(w.evict(shop, "web-1"), "lbreg holds")
	w.awaitGate(corev1.ConditionFalse)
	// The gate is injected, and lbreg stops before it has opened it.
	pods := w.Kube.CoreV1().Pods(shop)
	late, err := pods.Create(w.Context(), newPod("late", 1, webApp), metav1.CreateOptions{DryRun: []string{"All"}})
	w.Must(err)
	w.Stop()
	late.UID = ""
	_, err = pods.Create(w.Context(), late, metav1.CreateOptions{})
	w.Must(err)
	w.Eventually("the API server to open the gate when the kubelet reports", func() error {
		pod, err := kube.Edit(w.Context(), pods, "late", func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodInitialized, LastProbeTime: metav1.Now()}}
		}, "status")
		if err == nil && gateOf(pod) != corev1.ConditionTrue {
			err = fmt.Errorf("its conditions are %v", pod.Status.Conditions)
		}
		return err
	})
	w.Must(w.evict(shop, "web-2"))
	w.Must(w.deleteOnce(w.Context(), "web-3", metav1.DeleteOptions{}).Error())

	w.Contains(w.Lbreg("release", "--all"), "Deleted the webhooks and 1 LBHolds, and opened 1 readiness gates")
	w.awaitGate(corev1.ConditionTrue)
	w.Must(annotated(false)())
	kinds := "validatingwebhookconfigurations,mutatingwebhookconfigurations,mutatingadmissionpolicies," +
		"mutatingadmissionpolicybindings,lbholds"
	if left := w.Kubectl("get", kinds, "--output=name"); left != "" {
		t.Errorf("these are left: %s", left)
	}
}

func TestDaemonSetsTakeTurnsAndKeepTheirCalls(t *testing.T) {
	w := newWorld(t, corev1.ServiceExternalTrafficPolicyLocal)
	w.drainsLong()
	for _, name := range []string{"web-1", "web-2"} {
		_, err := kube.Edit(w.Context(), w.Kube.CoreV1().Pods(shop), name, func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: "DaemonSet", Name: name, UID: types.UID(name), Controller: new(true)},
			}
		})
		w.Must(err)
	}
	deleteAsController := func(name string) error {
		return w.Kube.CoreV1().RESTClient().Delete().Namespace(shop).Resource("pods").Name(name).
			SetHeader("Impersonate-User", "system:serviceaccount:kube-system:daemon-set-controller").
			MaxRetries(0).Do(w.Context()).Error()
	}

	err := deleteAsController("web-1")
	w.expectHeld(err, "lbreg holds pod shop/web-1")
	if _, keepsCall := apierrors.SuggestsClientDelay(err); !keepsCall {
		t.Error("the controller would go on to another pod")
	}
	err = deleteAsController("web-2")
	w.expectHeld(err, "one DaemonSet at a time", "waits for pod shop/web-1")
	if _, keepsCall := apierrors.SuggestsClientDelay(err); keepsCall {
		t.Error("the controller's second worker would wait too")
	}
	w.AwaitSet(w.LB, scenario.Web, scenario.Draining(scenario.At(nodePort, 1)), scenario.At(nodePort, 2, 3))

	refused := w.pod("web-2")
	w.Must(w.deleteOnce(w.Context(), "web-1", *metav1.NewDeleteOptions(0)).Error())
	w.syncSlice()
	w.AwaitEvent("web-1", "Warning LeftEarly", "requests may have failed")
	w.Eventually("a change of the other pod, which wakes its controller", func() error {
		if pod := w.pod("web-2"); pod.ResourceVersion == refused.ResourceVersion || gateOf(pod) != corev1.ConditionTrue {
			return fmt.Errorf("its conditions are %v", pod.Status.Conditions)
		}
		return nil
	})
	w.expectHeld(deleteAsController("web-2"), "lbreg holds pod shop/web-2")
}
