package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
)

// The simulator's times are shorter than OCI's, in the same order.
const (
	ociWriteTime = 5 * time.Second
	ociHealthLag = 10 * time.Second
	ociDrainTime = 3 * time.Second
)

// podEdits returns pairs of old and new text for the app's manifests.
func (s *site) podEdits() (edits []string) {
	if s.Pods {
		edits = append(edits, "lbreg.dev/inject: enabled", "")
	}
	if s.HostNetwork {
		edits = append(edits, "hostNetwork: false", "hostNetwork: true",
			"type: NodePort", "clusterIP: None", "externalTrafficPolicy: POLICY", "")
	}
	return edits
}

// runOtherPods gives each node a pod to evict. Without one, kubectl drain only cordons, and asks nobody.
func (s *site) runOtherPods(ctx context.Context) error {
	for _, n := range s.nodes {
		spec := fmt.Sprintf(`--overrides={"spec":{"nodeName":%q}}`, n.name)
		if err := kubectl(ctx, "run", n.name, "--image="+trial.AppImage, spec, "--", ":8081"); err != nil {
			return err
		}
	}
	return kubectl(ctx, "wait", "--for=condition=Ready", "pods", "--all", "--timeout=2m")
}

// appPods returns the UIDs of the app's pods.
func (s *site) appPods(ctx context.Context) (sets.Set[string], error) {
	pods, err := s.client.CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	uids := sets.New[string]()
	for _, pod := range pods.Items {
		uids.Insert(string(pod.UID))
	}
	return uids, nil
}

// switchTargets makes the nodes the backends, and then the pods again.
func (s *site) switchTargets(ctx context.Context) error {
	for _, kind := range []v1alpha1.TargetType{v1alpha1.TargetNode, v1alpha1.TargetPod} {
		s.Pods = kind == v1alpha1.TargetPod
		patch := fmt.Sprintf(`--patch={"spec":{"service":{"targetType":%q}}}`, kind)
		if err := kubectl(ctx, "patch", "lbregistrar", "web", "--type=merge", patch); err != nil {
			return err
		}
		if err := s.awaitSteady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// startOCI comes before lbreg starts, which inherits the simulator's address.
func (s *site) startOCI() error {
	sim := ocisim.New()
	s.oci = sim.AddBalancer(ocisim.LoadBalancerID("web"))
	s.oci.AddSet("web", ocisim.SetOptions{})
	s.oci.SetWriteDuration(ociWriteTime)
	go func() {
		for tick := time.Tick(ociHealthLag); ; {
			refresh := s.oci.FreezeHealth()
			<-tick
			refresh()
		}
	}()
	return os.Setenv("LBREG_OCI_ENDPOINT", httptest.NewServer(sim).URL)
}

func (s *site) useOCI(ctx context.Context, spec *v1alpha1.LBRegistrarSpec) error {
	spec.HAProxy, spec.LoadBalancerID = nil, s.oci.ID
	spec.APIKey, spec.Drain.Timeout = rig.Registrar("", "", "", 0).Spec.APIKey, &metav1.Duration{Duration: ociDrainTime}
	_, err := s.client.CoreV1().Secrets(rig.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: rig.KeySecret}, Data: map[string][]byte{rig.KeyField: ocisim.DefaultKey().PEM},
	}, metav1.CreateOptions{})
	return err
}

// destination is where the n-th request goes. The simulator carries no traffic, so a client chooses a backend for it.
func (s *site) destination(n int) string {
	if s.oci == nil {
		return host
	}
	open := slices.DeleteFunc(s.oci.Backends("web"), func(b ocisim.Backend) bool { return b.Drain })
	if len(open) == 0 {
		return "no-backend.invalid"
	}
	return open[n%len(open)].Endpoint()
}
