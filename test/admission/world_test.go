// Package admission tests the webhooks against a real API server. It has no kubelet and no controllers,
// so the tests write the pods' status, the EndpointSlice and the budgets' status. test/cluster has the real ones.
package admission

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

const (
	shop     = "shop"
	nodePort = 30080
)

var (
	suite  = &scenario.Suite{Deployment: scenario.Process{}}
	webApp = map[string]string{"app": "web"}
)

func TestMain(m *testing.M) { suite.Main(m) }

// world has three nodes, and the Service shop/web with a pod "web-N" on each.
type world struct {
	*scenario.World
	url string
}

// newEmptyWorld has only the nodes and the namespace.
func newEmptyWorld(t *testing.T) *world {
	w := &world{World: suite.OwnWorld(t, sandbox.Options{})}
	address, err := port.Reserve(port.Loopback)
	w.Must(err)
	t.Cleanup(address.Release)
	w.url = "https://" + address.String()

	w.Kubectl("create", "namespace", shop)
	for n := range 3 {
		w.AddNode(n + 1)
	}
	return w
}

func newWorld(t *testing.T, policy corev1.ServiceExternalTrafficPolicy) *world {
	w := newEmptyWorld(t)
	w.Kubectl("label", "namespace", shop, v1alpha1.InjectLabel+"=enabled")
	_, err := w.Kube.CoreV1().Services(shop).Create(w.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, ExternalTrafficPolicy: policy, Selector: webApp,
			Ports: []corev1.ServicePort{{Name: "http", Port: 80, NodePort: nodePort}},
		},
	}, metav1.CreateOptions{})
	w.Must(err)
	w.Register(scenario.Web, scenario.DrainFor(time.Second), func(s *scenario.Spec) {
		s.Service = new(scenario.ServiceRef("web"))
		s.Service.Namespace = shop
	})
	w.start()
	for n := range 3 {
		w.runPod(shop, fmt.Sprint("web-", n+1), n+1, webApp)
	}
	w.syncSlice()
	w.AwaitSet(w.LB, scenario.Web, scenario.At(nodePort, 1, 2, 3))
	w.AwaitSynced(scenario.Web)
	return w
}

// start returns once the API server calls the webhook that is registered last.
func (w *world) start() {
	w.Start("LBREG_ADMISSION_URL=" + w.url)
	w.Eventually("gates to be injected", func() error {
		pod, err := w.Kube.CoreV1().Pods(shop).Create(w.Context(), newPod("probe", 1, webApp),
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(pod.Spec.ReadinessGates) == 0 {
			err = errors.New("a new pod has none")
		}
		return err
	})
}

func newPod(name string, node int, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: corev1.PodSpec{
			NodeName: scenario.Name(node), Containers: []corev1.Container{{Name: "app", Image: "app"}},
		},
	}
}

func (w *world) runPod(namespace, name string, node int, labels map[string]string) *corev1.Pod {
	w.Helper()
	return w.run(namespace, newPod(name, node, labels))
}

// run creates a pod, and does what its kubelet would.
func (w *world) run(namespace string, pod *corev1.Pod, addresses ...corev1.PodIP) *corev1.Pod {
	w.Helper()
	pods := w.Kube.CoreV1().Pods(namespace)
	_, err := pods.Create(w.Context(), pod, metav1.CreateOptions{})
	w.Must(err)
	pod, err = kube.Edit(w.Context(), pods, pod.Name, func(pod *corev1.Pod) {
		pod.Status.Phase, pod.Status.PodIPs = corev1.PodRunning, addresses
		for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
			pod.Status.Conditions = append(pod.Status.Conditions,
				corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue})
		}
	}, "status")
	w.Must(err)
	return pod
}

func (w *world) pod(name string) *corev1.Pod {
	w.Helper()
	pod, err := w.Kube.CoreV1().Pods(shop).Get(w.Context(), name, metav1.GetOptions{})
	w.Must(err)
	return pod
}

func gateOf(pod *corev1.Pod) corev1.ConditionStatus {
	for _, c := range pod.Status.Conditions {
		if c.Type == v1alpha1.ServingGate {
			return c.Status
		}
	}
	return ""
}

// awaitGate waits for the gate of web-1.
func (w *world) awaitGate(want corev1.ConditionStatus) {
	w.Helper()
	w.Eventually("the gate to be "+string(want), func() error {
		if pod := w.pod("web-1"); gateOf(pod) != want {
			return fmt.Errorf("its conditions are %v", pod.Status.Conditions)
		}
		return nil
	})
}

// syncSlice does what the kubelet and the EndpointSlice controller would.
func (w *world) syncSlice() {
	w.Helper()
	pods, err := w.Kube.CoreV1().Pods(shop).List(w.Context(), metav1.ListOptions{LabelSelector: "app=web"})
	w.Must(err)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "web", Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080))}},
	}
	for i, pod := range pods.Items {
		ready := pod.DeletionTimestamp == nil && gateOf(&pod) != corev1.ConditionFalse
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{scenario.IP(200 + i)}, NodeName: &pod.Spec.NodeName,
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Name: pod.Name, UID: pod.UID},
			Conditions: discoveryv1.EndpointConditions{Ready: &ready},
		})
	}
	slices := w.Kube.DiscoveryV1().EndpointSlices(shop)
	if _, err = slices.Update(w.Context(), slice, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
		_, err = slices.Create(w.Context(), slice, metav1.CreateOptions{})
	}
	w.Must(err)
}

// evict makes one attempt.
func (w *world) evict(namespace, name string) error {
	return w.Kube.PolicyV1().RESTClient().Post().AbsPath("/api/v1/namespaces", namespace, "pods", name, "eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}).
		MaxRetries(0).Do(w.Context()).Error()
}

// deleteOnce makes one attempt.
func (w *world) deleteOnce(ctx context.Context, name string, options metav1.DeleteOptions) rest.Result {
	return w.Kube.CoreV1().RESTClient().Delete().Namespace(shop).Resource("pods").Name(name).Body(&options).
		MaxRetries(0).Do(ctx)
}

func (w *world) expectHeld(err error, parts ...string) {
	w.Helper()
	if !apierrors.IsTooManyRequests(err) {
		w.Fatalf("got %v, want a refusal with the code 429", err)
	}
	w.Contains(err.Error(), parts...)
}

func (w *world) expectNoHold() {
	w.Helper()
	holds, err := w.Kube.ListHolds(w.Context())
	if w.Must(err); len(holds) > 0 {
		w.Fatalf("there is a hold: %+v", holds[0].Spec)
	}
}

func (w *world) awaitNoHold() {
	w.Helper()
	w.Eventually("every hold to end", func() error {
		holds, err := w.Kube.ListHolds(w.Context())
		if len(holds) > 0 {
			return fmt.Errorf("one is %+v", holds[0].Status)
		}
		return err
	})
}

func cordoned(is bool) sandbox.NodeOption {
	return func(node *corev1.Node) { node.Spec.Unschedulable = is }
}
