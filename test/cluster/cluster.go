// Package cluster runs trials on a real Kubernetes cluster of three nodes, each with its own
// kubelet, containerd and kube-proxy.
//
// All of it is in one container that has no network. The nodes are namespaces inside that
// container. Its programs are the host's /usr, mounted read-only, so no image is pulled.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox"
)

// longestTrial is more than any needs. Each step has a limit of its own.
const longestTrial = 30 * time.Minute

// Missing says what the machine lacks to run a cluster, or returns nil.
func Missing() error {
	if err := sandbox.FindDocker(); err != nil {
		return err
	}
	var packages []string
	for _, need := range []struct{ program, debianPackage string }{
		{"containerd", "containerd"}, {"runc", "runc"}, {"haproxy", "haproxy"}, {"nft", "nftables"},
		{"conntrack", "conntrack"}, {"ip", "iproute2"}, {"ptp", "containernetworking-plugins"},
	} {
		found := false
		for _, dir := range []string{"/usr/bin", "/usr/sbin", "/usr/lib/cni"} {
			_, err := exec.LookPath(filepath.Join(dir, need.program))
			found = found || err == nil
		}
		if !found {
			packages = append(packages, need.debianPackage)
		}
	}
	if len(packages) > 0 {
		return fmt.Errorf("the test cluster needs more programs: install the packages %s", strings.Join(packages, " "))
	}
	return nil
}

// Run starts a cluster, takes the trial's steps, and removes the cluster. It reports each step to
// progress as it ends. The logs of every program stay in the folder logs.
func Run(ctx context.Context, t trial.Trial, logs string, progress io.Writer) ([]trial.Result, error) {
	mounts, err := prepare(ctx)
	if err != nil {
		return nil, err
	}
	if t.Released {
		released, err := buildReleased(ctx)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, released...)
	}
	for _, file := range t.Files {
		mounts = append(mounts, file+":"+trial.FilesDir+"/"+filepath.Base(file)+":ro")
	}
	if err := errors.Join(os.RemoveAll(logs), os.MkdirAll(logs, 0o750)); err != nil {
		return nil, err
	}
	mounts = append(mounts, logs+":"+trial.OutputDir)
	encoded, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	// Ryuk's image would have to be pulled. The container ends by itself.
	if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
		return nil, err
	}
	c, err := testcontainers.Run(ctx, hostImage,
		testcontainers.WithLogger(log.NewNoopLogger()),
		testcontainers.WithEntrypoint(trial.FilesDir+"/inside", string(encoded)),
		testcontainers.WithHostConfigModifier(func(h *container.HostConfig) {
			h.Binds = mounts
			isolate(h)
		}),
		testcontainers.WithLogConsumers(logWriter{progress}),
		testcontainers.WithWaitStrategyAndDeadline(longestTrial, wait.ForExit().WithPollInterval(time.Second)),
	)
	if err := errors.Join(err, testcontainers.TerminateContainer(c, testcontainers.StopTimeout(0))); err != nil {
		return nil, err
	}
	return readResults(t, logs)
}

// isolate gives the container what nested nodes need, and no way to reach anything else.
func isolate(h *container.HostConfig) {
	h.NetworkMode, h.CgroupnsMode = "none", container.CgroupnsModePrivate
	h.CapAdd = []string{"SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH"}
	h.SecurityOpt = []string{"seccomp=unconfined", "apparmor=unconfined"}
	// The nodes mount /proc again, which the kernel allows only if none of it is hidden.
	h.MaskedPaths, h.ReadonlyPaths = []string{}, []string{}
	h.Tmpfs = map[string]string{"/work": "exec,dev,suid", "/run": "exec"}
}

func readResults(t trial.Trial, logs string) (results []trial.Result, err error) {
	data, err := os.ReadFile(filepath.Join(logs, trial.ResultsFile))
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	if err != nil || len(results) < len(t.Steps) {
		return results, fmt.Errorf("the trial ended after %d of %d steps; its logs are in %s",
			len(results), len(t.Steps), logs)
	}
	return results, nil
}

type logWriter struct{ io.Writer }

func (w logWriter) Accept(line testcontainers.Log) { _, _ = w.Write(line.Content) }

// LogDir returns a folder in the checkout for the logs of a trial.
func LogDir(name string) (string, error) {
	root, err := sandbox.Root()
	return filepath.Join(root, "bin", "test", "cluster-logs", name), err
}
