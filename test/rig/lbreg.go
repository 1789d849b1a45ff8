package rig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Env is what points lbreg, and kubectl, at the rig.
func (r *Rig) Env() []string {
	return []string{
		"KUBECONFIG=" + r.Kubeconfig,
		"LBREG_OCI_ENDPOINT=" + r.OCIEndpoint(),
		"LBREG_NATS_LISTEN=" + r.nats.String(),
		"LBREG_OPS_ADDR=" + r.ops.String(),
		"LBREG_NAMESPACE=" + Namespace,
		"LBREG_DATA_DIR=" + r.DataDir(),
	}
}

// DataDir is the embedded NATS server's store.
func (r *Rig) DataDir() string { return filepath.Join(r.Dir, "data") }

// LogFile is where every lbreg that [Rig.Run] starts writes its log.
func (r *Rig) LogFile() string { return filepath.Join(r.Dir, "lbreg.log") }

// Command prepares one run of lbreg, which sees none of the user's own settings.
func (r *Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.Binary, args...)
	inherited := slices.DeleteFunc(os.Environ(),
		func(v string) bool { return strings.HasPrefix(v, "LBREG_") || strings.HasPrefix(v, "GOGC=") })
	cmd.Env = slices.Concat(inherited, r.Env())
	if race {
		cmd.Env = append(cmd.Env, "GORACE=atexit_sleep_ms=0") // the default is a second for each command
	}
	return cmd
}

// Run starts "lbreg run", with more settings if any are given.
func (r *Rig) Run(env ...string) (*process.Process, error) {
	cmd := r.Command(context.Background(), "run")
	cmd.Env = append(cmd.Env, env...)
	return process.Start(cmd, r.LogFile())
}
