package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const haproxySocket = "unix://" + workDir + "/haproxy.sock"

var (
	//go:embed haproxy.cfg
	haproxyConfig []byte
	//go:embed app.yaml
	appManifests string
)

// site is HAProxy, lbreg and the app.
type site struct {
	*cluster
	trial.Trial
	// lbreg is nil if it runs in the cluster.
	lbreg     *process.Process
	admission bool
	replicas  int
	// oci is nil unless the trial uses the simulator.
	oci *ocisim.Balancer
}

func (s *site) start(ctx context.Context) error {
	if s.Scripts != nil {
		return s.startWithoutLbreg(ctx)
	}
	if err := os.WriteFile("haproxy.cfg", haproxyConfig, 0o600); err != nil {
		return err
	}
	if _, err := start("haproxy", exec.Command("haproxy", "-db", "-f", "haproxy.cfg")); err != nil {
		return err
	}
	if s.OCI {
		if err := s.startOCI(); err != nil {
			return err
		}
	}
	if err := s.installLbreg(ctx); err != nil {
		return err
	}
	if err := s.createRegistrar(ctx); err != nil {
		return err
	}
	s.Workload, s.replicas = cmp.Or(s.Workload, "Deployment"), len(s.nodes)
	replicas := fmt.Sprint("replicas: ", s.replicas)
	if s.Workload == "DaemonSet" {
		replicas = ""
	}
	fill := strings.NewReplacer(append(s.podEdits(), "POLICY", s.Policy, "KIND", s.Workload, "REPLICAS", replicas)...)
	if err := apply(ctx, fill.Replace(appManifests)); err != nil {
		return err
	}
	if s.HostNetwork {
		if err := s.runOtherPods(ctx); err != nil {
			return err
		}
	}
	if s.Budget {
		err := kubectl(ctx, "-n", "shop", "create", "pdb", "web", "--selector=app=web", "--max-unavailable=1")
		if err != nil {
			return err
		}
	}
	return s.awaitSteady(ctx)
}

// createRegistrar sets nothing about endpoints or draining.
func (s *site) createRegistrar(ctx context.Context) error {
	spec := v1alpha1.LBRegistrarSpec{
		BackendSetName: "web",
		Service:        &v1alpha1.ServicePort{Namespace: "shop", Name: "web", Port: intstr.FromInt32(80)},
		HAProxy:        &v1alpha1.HAProxy{Instances: []v1alpha1.HAProxyInstance{{Name: "a", Address: haproxySocket}}},
	}
	if s.Pods {
		spec.Service.TargetType = v1alpha1.TargetPod
	}
	var err error
	switch {
	case s.OCI:
		err = s.useOCI(ctx, &spec)
	case s.SlowWrites:
		spec.HAProxy, spec.Plugin = nil, &v1alpha1.Plugin{Name: slowPlugin}
		err = startSlowPlugin()
	case s.InCluster:
		spec.HAProxy.Instances[0].Address, spec.HAProxy.TLS = host+":9999", &v1alpha1.HAProxyTLS{SecretName: "haproxy"}
		client := s.certificates.Client
		_, err = s.client.CoreV1().Secrets(lbregNamespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "haproxy"},
			Data:       map[string][]byte{"ca.crt": s.certificates.CA, "tls.crt": client.Cert, "tls.key": client.Key},
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	registrar := &v1alpha1.LBRegistrar{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: spec}
	_, err = s.client.Registrars.Create(ctx, registrar, metav1.CreateOptions{})
	return err
}

// awaitSteady waits until the app has all its pods, nothing is held, and the balancer has the right backends.
func (s *site) awaitSteady(ctx context.Context) error {
	return check.PollFor(ctx, patience, "the app and the balancer to be steady", func() error {
		nodes, err := s.appNodes(ctx)
		if err != nil {
			return err
		}
		if holds, err := s.client.ListHolds(ctx); err != nil || len(holds) > 0 {
			return errors.Join(err, fmt.Errorf("%d holds are left", len(holds)))
		}
		switch {
		case s.Pods:
			if nodes, err = s.appPods(ctx); err != nil {
				return err
			}
		case s.Policy == "Cluster":
			nodes = sets.New("node-1", "node-2", "node-3")
		}
		r, err := s.client.FindRegistrar(ctx, "web")
		if err != nil {
			return err
		}
		serving := sets.New[string]()
		for _, b := range r.Ledger.Backends() {
			if serving.Insert(cmp.Or(string(b.PodUID), b.Node)); ledger.StateOf(b) != ledger.Serving || !ledger.Good(&r.Spec, b) {
				return fmt.Errorf("%s is %s, with the health %q", b.Owner(), ledger.StateOf(b), b.Health)
			}
		}
		if !serving.Equal(nodes) {
			return fmt.Errorf("the balancer has %v, want %v", sets.List(serving), sets.List(nodes))
		}
		return nil
	})
}

// app is the workload's name for kubectl.
func (s *site) app() string { return strings.ToLower(s.Workload) + "/web" }

func (s *site) scale(ctx context.Context, replicas int) error {
	s.replicas = replicas
	return kubectl(ctx, "-n", "shop", "scale", s.app(), fmt.Sprint("--replicas=", replicas))
}

func (s *site) awaitApp(ctx context.Context) error {
	return check.PollFor(ctx, patience, "the app's pods", func() error {
		_, err := s.appNodes(ctx)
		return err
	})
}

// appNodes returns the nodes with a pod of the app. It fails unless the app has exactly its replicas, all ready.
func (s *site) appNodes(ctx context.Context) (sets.Set[string], error) {
	pods, err := s.client.CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes, ready := sets.New[string](), 0
	for _, pod := range pods.Items {
		nodes.Insert(pod.Spec.NodeName)
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
				ready++
			}
		}
	}
	if want := s.replicas; ready != want || len(pods.Items) != want {
		return nil, fmt.Errorf("%d of %d pods are ready, want %d", ready, len(pods.Items), want)
	}
	return nodes, nil
}

// saveState adds to the logs what a person would ask first.
func (s *site) saveState() {
	ctx := context.Background()
	_ = kubectl(ctx, "get", "nodes,pods,lbholds", "--all-namespaces", "--output=wide")
	_ = kubectl(ctx, "get", "events", "--all-namespaces", "--field-selector=source=lbreg", "--sort-by=.lastTimestamp")
	_ = command(ctx, "", "lbreg", "status")
	if s.InCluster {
		_ = kubectl(ctx, "-n", lbregNamespace, "logs", "--selector=app.kubernetes.io/name=lbreg", "--prefix", "--tail=-1")
		return
	}
	_ = command(ctx, "", "lbreg", "events", "--since=1h")
	_ = command(ctx, "", "lbreg", "why", "node-1")
}
