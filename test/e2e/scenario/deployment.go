package scenario

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Deployment is a way to run lbreg.
type Deployment interface {
	// Start runs every part of it against the rig's cluster and simulator, with
	// more settings if any are given. A test may call it again after a Stop.
	// What it writes to its logs it appends to [rig.Rig.LogFile], by Stop at the latest.
	Start(t testing.TB, r *rig.Rig, env ...string) Controller
}

// Controller is a deployment that is running.
type Controller interface {
	// Stop ends it as a rollout would, and fails unless it ends cleanly.
	Stop() error
}

// Process deploys lbreg as one local "lbreg run".
type Process struct{}

// Start implements [Deployment]. Its controller is a [Child].
func (Process) Start(t testing.TB, r *rig.Rig, env ...string) Controller {
	t.Helper()
	p, err := r.Run(env...)
	if err != nil {
		t.Fatalf("start lbreg: %v", err)
	}
	return Child{p}
}

// Child is a local process, which a test can also kill or pause.
type Child struct{ *process.Process }

// Stop implements [Controller].
func (c Child) Stop() error {
	if err := c.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	// SIGQUIT has a process that is stuck print its goroutines.
	defer time.AfterFunc(30*time.Second, func() { _ = c.Signal(syscall.SIGQUIT); _ = c.Signal(syscall.SIGCONT) }).Stop()
	if err := c.Wait(); err != nil {
		return fmt.Errorf("lbreg did not stop cleanly: %w", err)
	}
	return nil
}
