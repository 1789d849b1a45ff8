package main

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lbreg/lbreg/api/v1alpha1"
	admissionapi "github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const (
	podNamespace = "shop"
	podNodes     = 200
	// podServices share the pods, each with a balancer of its own, since an OCI set takes 512.
	podServices = 4
)

// rollout replaces 1,000 pods that are backends, among 20,000 others in the same namespace.
//
// The sandbox has no kubelet and no controllers, so this does their part. It replaces a quarter of the pods at
// a time: it creates the new ones, waits for their gates, and deletes as many old ones. The floor is what the
// balancer needs for that: in each wave a write to add, a write to drain and the drain, and one last write to remove.
func rollout(b *bench) {
	const backends, others, waves, drainTime = 1000, 20_000, 4, 60 * time.Second
	b.addNodes(podNodes, "pods")
	get(b.Kubectl(b.ctx, "create", "namespace", podNamespace))
	b.eachPod(0, backends, func(i int) error { return b.runPod("web", i) })

	balancers := b.newBalancers(podServices)
	for i, balancer := range balancers {
		name := fmt.Sprint("web-", i)
		get(b.Kubectl(b.ctx, "-n", podNamespace, "create", "service", "clusterip", name, "--tcp=80:8080"))
		r := rig.Registrar(name, balancer.ID, setName, 0)
		r.Spec.Service = &v1alpha1.ServicePort{
			Namespace: podNamespace, Name: name, Port: intstr.FromInt32(80), TargetType: v1alpha1.TargetPod,
		}
		get(b.Kube.Registrars.Create(b.ctx, r, metav1.CreateOptions{}))
	}
	address := get(port.Reserve(port.Loopback))
	defer address.Release()
	start := func() *process.Process {
		b.stopAll()
		p := b.startLbreg("LBREG_ADMISSION_URL=https://" + address.String())
		b.awaitBackends(balancers, backends/podServices)
		b.pace(time.Now().Add(10 * time.Second))
		b.awaitIdle(p)
		return p
	}
	start() // The first start makes the ledger and the NodeCleans, which the two that are compared do not.
	alone := peakMemory(start())
	b.stopAll()
	get(admissionapi.Remove(b.ctx, b.Kube))
	b.eachPod(0, others, func(i int) error { return b.createPod("other", i) })
	p := start()
	row{
		work: "1,000 pods as backends, among 20,000 others: peak memory at rest, beside that without the others",
		unit: megabytes, lbreg: peakMemory(p), baseline: alone, target: 1.1 * alone,
	}.print()

	for _, balancer := range balancers {
		balancer.SetWriteDuration(writeTime)
	}
	writes, began := b.Sim.Count(ocisim.PutSet), time.Now()
	for first := 0; first < backends; first += backends / waves {
		last := first + backends/waves
		b.eachPod(backends+first, backends+last, func(i int) error { return b.runPod("web", i) })
		b.awaitGates(last)
		b.deletePods(first, last)
	}
	took := b.awaitBackends(balancers, backends/podServices).Sub(began)
	floor := (waves*(2*writeTime+drainTime) + writeTime).Seconds()
	row{
		work: "The same: a rollout in 4 waves, with writes of 3 s and drains of 60 s", unit: secs,
		lbreg: took.Seconds(), floor: floor, target: 1.2 * floor,
	}.print()
	row{
		work: "The same: writes", unit: count, lbreg: float64(b.Sim.Count(ocisim.PutSet) - writes),
		floor: podServices * (2*waves + 1),
	}.print()
	note("The same: peak memory", "%s", megabytes(peakMemory(p)))
}

func (b *bench) eachPod(first, last int, do func(i int) error) {
	var calls errgroup.Group
	calls.SetLimit(8)
	for i := first; i < last; i++ {
		calls.Go(func() error { return do(i) })
	}
	must(calls.Wait())
}

func podName(app string, i int) string { return fmt.Sprintf("%s-7d9c8b6f5-%05d", app, i) }

func (b *bench) createPod(app string, i int) error {
	container := corev1.Container{Name: "app", Image: "images.example.com/team/" + app + ":v1.2.3"}
	for n := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: "an ordinary value"})
	}
	labels := map[string]string{"team": app, "app": fmt.Sprint(app, "-", i%podServices)}
	_, err := b.Kube.CoreV1().Pods(podNamespace).Create(b.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: podName(app, i), Labels: labels},
		Spec: corev1.PodSpec{
			// With no grace period, a deletion needs no kubelet to end it.
			NodeName: nodeName(1 + i%podNodes), TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []corev1.Container{container},
		},
	}, metav1.CreateOptions{})
	return err
}

func (b *bench) runPod(app string, i int) error {
	if err := b.createPod(app, i); err != nil {
		return err
	}
	status := fmt.Appendf(nil, `{"status":{"phase":"Running","podIPs":[{"ip":"10.244.%d.%d"}],`+
		`"conditions":[{"type":"ContainersReady","status":"True"}]}}`, i>>8, i&255)
	_, err := b.Kube.CoreV1().Pods(podNamespace).Patch(b.ctx, podName(app, i), types.StrategicMergePatchType, status,
		metav1.PatchOptions{}, "status")
	return err
}

// awaitGates waits until so many pods have an open gate.
func (b *bench) awaitGates(want int) {
	b.await("the gates", 500*time.Millisecond, func() bool {
		open, gated := 0, metav1.ListOptions{LabelSelector: v1alpha1.GatedLabel}
		for _, pod := range get(b.Kube.CoreV1().Pods(podNamespace).List(b.ctx, gated)).Items {
			if kube.PodCondition(&pod, v1alpha1.ServingGate).Reason == string(v1alpha1.ReasonServing) {
				open++
			}
		}
		return open == want
	})
}

// deletePods asks as a ReplicaSet's controller does: for all at once, and again when one of the pods has changed.
func (b *bench) deletePods(first, last int) {
	pods := b.Kube.CoreV1().Pods(podNamespace)
	latest := get(pods.List(b.ctx, metav1.ListOptions{FieldSelector: "metadata.name=none"})).ResourceVersion
	changes := get(pods.Watch(b.ctx, metav1.ListOptions{LabelSelector: "team=web", ResourceVersion: latest}))
	defer changes.Stop()
	changed := make(chan struct{}, 1)
	go func() {
		for range changes.ResultChan() {
			parallel.Signal(changed)
		}
	}()

	for deleted := make([]bool, last-first); slices.Contains(deleted, false); {
		var calls errgroup.Group
		for i := range deleted {
			calls.Go(func() error {
				if deleted[i] {
					return nil
				}
				err := b.Kube.CoreV1().RESTClient().Delete().Namespace(podNamespace).Resource("pods").
					Name(podName("web", first+i)).MaxRetries(0).Do(b.ctx).Error()
				if deleted[i] = err == nil; apierrors.IsTooManyRequests(err) {
					return nil
				}
				return err
			})
		}
		must(calls.Wait())
		select {
		case <-changed:
		case <-b.ctx.Done():
			must(b.ctx.Err())
		}
	}
}
