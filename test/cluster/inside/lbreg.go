package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const lbregNamespace = "lbreg-system"

// overlay installs deploy/standalone. Any node can mount the volume, as with a cloud's disk.
const overlay = `resources: [deploy/standalone, volume.yaml]
images: [{name: lbreg, newName: test.invalid/lbreg, newTag: "1"}]
`

const volume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: lbreg}
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /work/volume}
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
	err := errors.Join(os.CopyFS("install/deploy", os.DirFS(trial.DeployDir)), os.Mkdir("volume", 0o750),
		os.WriteFile("install/kustomization.yaml", []byte(overlay), 0o600),
		os.WriteFile("install/volume.yaml", []byte(volume), 0o600))
	if err != nil {
		return err
	}
	if err := kubectl(ctx, "apply", "--server-side", "--kustomize=install"); err != nil {
		return err
	}
	s.admission = true
	return s.awaitLbreg(ctx)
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
	return check.PollFor(ctx, patience, "lbreg's pod to be ready", func() error {
		pods, err := s.client.CoreV1().Pods(lbregNamespace).List(ctx, metav1.ListOptions{})
		if err != nil || len(pods.Items) != 1 {
			return errors.Join(err, errors.New("it does not have exactly one"))
		}
		for _, c := range pods.Items[0].Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
				return nil
			}
		}
		return fmt.Errorf("its status is %v", pods.Items[0].Status)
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
