// Package process runs servers as children that do not outlive their parent.
package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

const tailLines = 20

// Process is a running or finished child.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // from Wait; set before exited is closed
}

// Start starts cmd and appends its output to the file named log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, dieWithParent()

	p := &Process{cmd: cmd, log: log, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so keep it alive.
		runtime.LockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// startTime allows for a kube-apiserver that shares two cores with several others.
const startTime = 3 * time.Minute

// Await polls until ready returns nil. It fails as soon as the process exits,
// and its error ends with the last lines of the log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("it ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := check.PollFor(ctx, startTime, filepath.Base(p.cmd.Path), func() error { return ready(ctx) }); err != nil {
		return fmt.Errorf("%w\n%s", err, p.tail())
	}
	return nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) error {
	return p.cmd.Process.Signal(sig)
}

// Wait waits for the process to end, and returns what [exec.Cmd.Wait] did.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Kill ends the process, if it still runs, and waits until it has gone.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill)
	<-p.exited
}

func (p *Process) tail() string {
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
