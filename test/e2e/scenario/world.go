package scenario

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// What most tests need only one of.
const (
	// Web names the registrar, the balancer and its set.
	Web  = "web"
	Port = 30080
)

// World is one test's cluster, simulator and lbreg. Its methods fail the test
// in place of returning errors.
type World struct {
	*testing.T
	Rig  *rig.Rig
	Kube *kube.Client
	// LB is a Load Balancer with the empty set [Web].
	LB *ocisim.Balancer
	// OverlapsExpected excuses a write that arrives while another is pending.
	OverlapsExpected bool

	deployment Deployment
	controller Controller
	// secrets must turn up in no log, status or Event.
	secrets []string
}

func newWorld(t *testing.T, cluster *sandbox.Cluster, deployment Deployment) *World {
	t.Helper()
	r, err := rig.New(t.Context(), cluster)
	if err != nil {
		t.Fatalf("set the rig up: %v", err)
	}
	t.Cleanup(r.Close)
	w := &World{T: t, Rig: r, Kube: r.Kube, deployment: deployment}
	w.LB = w.AddBalancer(ocisim.LoadBalancerID(Web), Web)
	w.keepSecret(ocisim.DefaultKey().PEM)
	t.Cleanup(func() {
		if t.Failed() {
			w.report()
		}
	})
	t.Cleanup(w.audit)
	return w
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	check.NoError(w.T, err)
}

// Eventually is [check.Eventually].
func (w *World) Eventually(what string, condition func() error) {
	w.Helper()
	check.Eventually(w.T, what, condition)
}

// Start deploys lbreg, with more settings if any are given.
func (w *World) Start(env ...string) {
	w.Helper()
	if w.controller != nil {
		w.Fatal("lbreg is already running")
	}
	w.controller = w.deployment.Start(w.T, w.Rig, env...)
	// Registered last, so it runs before the deployment's own cleanups.
	w.Cleanup(func() {
		if err := w.stop(); err != nil {
			w.Error(err)
		}
	})
}

// Stop ends lbreg cleanly.
func (w *World) Stop() {
	w.Helper()
	w.Must(w.stop())
}

func (w *World) stop() error {
	if w.controller == nil {
		return nil
	}
	controller := w.controller
	w.controller = nil
	return controller.Stop()
}

// Child returns lbreg's process. Only a [Process] deployment has one.
func (w *World) Child() Child { return w.controller.(Child) }

// Crash kills lbreg's process.
func (w *World) Crash() {
	w.Child().Kill()
	w.controller = nil
}

// Logs returns what lbreg has logged, in all its runs.
func (w *World) Logs() string {
	log, _ := os.ReadFile(w.Rig.LogFile()) // there is none before the first run
	return string(log)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Exec runs a command, such as one from [rig.Rig.Command], to its end.
func (w *World) Exec(cmd *exec.Cmd) Result {
	w.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		w.Must(err)
	}
	w.auditText("the output of "+strings.Join(cmd.Args, " "), stdout.String()+stderr.String())
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Lbreg runs a command that must succeed, and returns what it printed.
func (w *World) Lbreg(args ...string) string {
	w.Helper()
	result := w.Exec(w.Rig.Command(w.Context(), args...))
	if result.Code != 0 {
		w.Fatalf("lbreg %s: %+v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// Kubectl runs a command that must succeed, and returns what it printed.
func (w *World) Kubectl(args ...string) string {
	w.Helper()
	output, err := w.Rig.Kubectl(w.Context(), args...)
	w.Must(err)
	return output
}

// Contains fails unless the text has every part. Runs of white space count as one space.
func (w *World) Contains(text string, parts ...string) {
	w.Helper()
	w.Must(contains(text, parts...))
}

func contains(text string, parts ...string) error {
	squeezed := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(squeezed, part) {
			return errors.New("no \"" + part + "\" in:\n" + text)
		}
	}
	return nil
}
