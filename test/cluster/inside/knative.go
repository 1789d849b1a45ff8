package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const natsPods = "app.kubernetes.io/name=lbreg-nats"

// knativeOverlay is for a cluster with no DNS. One NATS server runs beside it, and the
// pods of the shipped three only show where the scheduler puts them.
const knativeOverlay = `resources: [deploy/knative]
images:
  - {name: lbreg, newName: test.invalid/lbreg, newTag: "1"}
  - {name: docker.io/library/nats, newName: test.invalid/app, newTag: "1"}
configMapGenerator:
  - name: lbreg-settings
    namespace: lbreg-system
    behavior: merge
    literals: ["LBREG_NATS_URL=nats://` + host + `:4222", LBREG_NATS_REPLICAS=1, LBREG_NATS_CA_FILE=]
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/args}
      - {op: remove, path: /spec/template/spec/containers/0/startupProbe}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
      - {op: remove, path: /spec/template/spec/containers/0/readinessProbe}
`

var functionIPs = map[string]string{
	"lbreg-nodeevents": "10.96.0.21", "lbreg-reconcile": "10.96.0.22", "lbreg-status": "10.96.0.23",
}

// installKnative installs deploy/knative without Knative, since the test cluster pulls no image.
func (s *site) installKnative(ctx context.Context) error {
	nats, err := server.NewServer(&server.Options{Host: host, NoSigs: true, JetStream: true, StoreDir: "nats"})
	if err != nil {
		return err
	}
	nats.Start()
	err = errors.Join(addVolumes(ctx, len(s.nodes)), command(ctx, "", "lbreg", "credentials"),
		writeOverlay(trial.DeployDir, knativeOverlay))
	if err != nil {
		return err
	}
	built, err := exec.CommandContext(ctx, "kubectl", "kustomize", "install").CombinedOutput()
	if err != nil {
		return fmt.Errorf("kubectl kustomize: %w: %s", err, built)
	}
	manifests := string(built)
	for name, ip := range functionIPs {
		manifests = strings.ReplaceAll(manifests, name+".$(LBREG_NAMESPACE).svc", ip)
	}
	objects := strings.Split(manifests, "---\n")
	for i, object := range objects {
		if strings.HasPrefix(object, "apiVersion: serving.knative.dev/") {
			if objects[i], err = withoutKnative(object); err != nil {
				return err
			}
		}
	}
	if err := apply(ctx, strings.Join(objects, "---\n")); err != nil {
		return err
	}
	return s.awaitLbreg(ctx)
}

// withoutKnative turns a Knative Service into what Knative makes of it while it has one pod.
func withoutKnative(manifest string) (string, error) {
	var d appsv1.Deployment
	if err := yaml.Unmarshal([]byte(manifest), &d); err != nil {
		return "", err
	}
	port, template := intstr.FromInt32(8080), &d.Spec.Template
	selector := map[string]string{"serving.knative.dev/service": d.Name}
	maps.Copy(template.Labels, selector)
	template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}, PeriodSeconds: 1,
	}
	d.APIVersion, d.Kind, d.Spec.Selector = "apps/v1", "Deployment", &metav1.LabelSelector{MatchLabels: selector}
	deployment, err := json.Marshal(d)
	service, serviceErr := json.Marshal(corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: d.ObjectMeta,
		Spec: corev1.ServiceSpec{
			ClusterIP: functionIPs[d.Name], Selector: selector,
			Ports: []corev1.ServicePort{{Port: 80, TargetPort: port}},
		},
	})
	return fmt.Sprintf("%s\n---\n%s\n", deployment, service), errors.Join(err, serviceErr)
}

// drainNATSNode fails if the server of a drained node joins another. It must wait for the node, and then return.
func (a *actor) drainNATSNode(ctx context.Context) error {
	n := a.nodes[0]
	if err := a.timed(func() error { return kubectl(ctx, "drain", n.name, "--ignore-daemonsets") }); err != nil {
		return err
	}
	err := a.awaitNATS(ctx, "the scheduler to judge each NATS server", func(pod corev1.Pod) bool {
		return pod.Spec.NodeName != n.name && len(pod.Status.Conditions) > 0
	})
	return errors.Join(err, a.apart(ctx, natsPods), kubectl(ctx, "uncordon", n.name),
		a.awaitNATS(ctx, "every NATS server to be ready", isReady), a.apart(ctx, natsPods))
}

func (s *site) awaitNATS(ctx context.Context, what string, holds func(corev1.Pod) bool) error {
	return check.PollFor(ctx, patience, what, func() error {
		pods, err := s.lbregPods(ctx, natsPods)
		if err != nil || len(pods) != len(s.nodes) {
			return errors.Join(err, fmt.Errorf("there are %d", len(pods)))
		}
		for _, pod := range pods {
			if !holds(pod) {
				return fmt.Errorf("%s has the status %v", pod.Name, pod.Status)
			}
		}
		return nil
	})
}
