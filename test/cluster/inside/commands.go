package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const workDir = "/work"

func logPath(name string) string { return filepath.Join(trial.OutputDir, name+".log") }

// start runs a server, with a log that the host's user can read.
func start(name string, cmd *exec.Cmd) (*process.Process, error) {
	appendLog(name, "")
	return process.Start(cmd, logPath(name))
}

// command runs a program to its end, and logs what it printed.
func command(ctx context.Context, input string, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin = strings.NewReader(input)
	began := time.Now()
	output, err := cmd.CombinedOutput()
	line := name + " " + strings.Join(args, " ")
	appendLog("commands", fmt.Sprintf("%s to %s: %s\n%s", clock(began), clock(time.Now()), line, output))
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", line, err, output)
	}
	return nil
}

func kubectl(ctx context.Context, args ...string) error { return command(ctx, "", "kubectl", args...) }

func apply(ctx context.Context, manifests string) error {
	return command(ctx, manifests, "kubectl", "apply", "--server-side", "--filename=-")
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// appendLog ignores errors, since logs only help to find a cause.
func appendLog(name, text string) {
	if f, err := os.OpenFile(logPath(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
		_, _ = f.WriteString(text)
		_ = f.Close()
	}
}
