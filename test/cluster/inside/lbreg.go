package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const lbregNamespace = "lbreg-system"

// overlay installs deploy/standalone with an image.
const overlay = `resources: [deploy/standalone]
images: [{name: lbreg, newName: %s, newTag: %q}]
`

// releasedSettings lets the release export its history.
const releasedSettings = `configMapGenerator:
  - {name: lbreg-settings, namespace: lbreg-system, behavior: merge, literals: [TMPDIR=/var/lib/lbreg]}
`

// volume can be mounted by any node, as a cloud's disk can.
const volume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /work/%[1]s}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]
`

func (s *site) installLbreg(ctx context.Context) error {
	if !s.InCluster {
		if err := kubectl(ctx, "apply", "--server-side", "--filename="+trial.DeployDir+"/crds"); err != nil {
			return err
		}
		return s.startLbreg(ctx, true)
	}
	if s.admission = true; s.Knative {
		return s.installKnative(ctx)
	}
	if err := addVolumes(ctx, 2); err != nil {
		return err
	}
	if s.Released {
		return s.installStandalone(ctx, trial.ReleasedDeployDir, trial.ReleasedImage)
	}
	return s.installStandalone(ctx, trial.DeployDir, trial.LbregImage)
}

func addVolumes(ctx context.Context, count int) error {
	for n := range count {
		name := fmt.Sprint("volume-", n)
		if err := errors.Join(os.Mkdir(name, 0o750), apply(ctx, fmt.Sprintf(volume, name))); err != nil {
			return err
		}
	}
	return nil
}

// installStandalone applies the manifests over whatever is there.
func (s *site) installStandalone(ctx context.Context, deployDir, image string) error {
	name, tag, _ := strings.Cut(image, ":")
	kustomization := fmt.Sprintf(overlay, name, tag)
	if image == trial.ReleasedImage {
		kustomization += releasedSettings
	}
	if err := applyOverlay(ctx, deployDir, kustomization); err != nil {
		return err
	}
	return s.awaitLbreg(ctx)
}

// writeOverlay fills the folder install with a kustomization, and a copy of deployDir as deploy.
func writeOverlay(deployDir, kustomization string) error {
	return errors.Join(os.RemoveAll("install"), os.CopyFS("install/deploy", os.DirFS(deployDir)),
		os.WriteFile("install/kustomization.yaml", []byte(kustomization), 0o600))
}

func applyOverlay(ctx context.Context, deployDir, kustomization string) error {
	if err := writeOverlay(deployDir, kustomization); err != nil {
		return err
	}
	return kubectl(ctx, "apply", "--server-side", "--kustomize=install")
}

// startLbreg runs it beside the cluster.
func (s *site) startLbreg(ctx context.Context, withAdmission bool) (err error) {
	cmd := exec.Command("lbreg", "run")
	cmd.Env = append(cmd.Environ(), "LBREG_DATA_DIR="+workDir+"/lbreg", "LBREG_LOG_FORMAT=text")
	if s.admission = withAdmission; withAdmission {
		cmd.Env = append(cmd.Env, "LBREG_ADMISSION_URL=https://"+host+":9443")
	}
	if s.lbreg, err = start("lbreg", cmd); err != nil {
		return err
	}
	return s.awaitLbreg(ctx)
}

func (s *site) awaitLbreg(ctx context.Context) error {
	if !s.InCluster {
		return s.lbreg.Await(ctx, func(context.Context) error { return get("http://127.0.0.1:8081/readyz") })
	}
	return check.PollFor(ctx, patience, "lbreg's pods to be ready", func() error {
		deployments, err := s.client.AppsV1().Deployments(lbregNamespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var want int32
		for _, d := range deployments.Items {
			if want += *d.Spec.Replicas; d.Status.ObservedGeneration < d.Generation ||
				d.Status.UpdatedReplicas != *d.Spec.Replicas {
				return fmt.Errorf("%s has the status %v", d.Name, d.Status)
			}
		}
		pods, err := s.lbregPods(ctx, replicaPods)
		if err != nil || len(pods) != int(want) {
			return errors.Join(err, fmt.Errorf("there are %d, want %d", len(pods), want))
		}
		for _, pod := range pods {
			if !isReady(pod) {
				return fmt.Errorf("%s has the status %v", pod.Name, pod.Status)
			}
		}
		return nil
	})
}

func (s *site) lbregPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	pods, err := s.client.CoreV1().Pods(lbregNamespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// turnAdmissionOff leaves an lbreg that only follows the cluster.
func (s *site) turnAdmissionOff(ctx context.Context) error {
	if err := errors.Join(s.lbreg.Signal(syscall.SIGTERM), s.lbreg.Wait()); err != nil {
		return err
	}
	if _, err := admission.Remove(ctx, s.client); err != nil {
		return err
	}
	return s.startLbreg(ctx, false)
}

// killDuringHold kills lbreg once a pod's hold has begun to take effect.
func (s *site) killDuringHold(ctx context.Context) error {
	err := check.Poll(ctx, "a hold", func() error {
		holds, err := s.client.ListHolds(ctx)
		for _, h := range holds {
			if h.Status.ReleasedAt == nil && (h.Status.GateClosed || h.Status.DrainingSince != nil) {
				return nil
			}
		}
		return errors.Join(err, errors.New("none is in effect"))
	})
	if err == nil {
		s.lbreg.Kill()
	}
	return err
}
