package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	reloadTimeout = 5 * time.Second
	// replyTime is kept back from the caller's deadline, so that it gets the error.
	replyTime = 250 * time.Millisecond
)

// reload returns once nginx serves the files as they are now.
//
// The command's success does not show that. It only checks the syntax and signals
// the master, which keeps the old configuration if it cannot bind a port or open a log.
func (n *nginx) reload(ctx context.Context) error {
	old, err := n.workers()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, n.Reload[0], n.Reload[1:]...)
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", n.Reload[0], err, bytes.Join(bytes.Fields(output), []byte(" ")))
	}
	if err := n.awaitNewWorkers(ctx, old); err != nil {
		return err
	}
	return os.Remove(n.marker())
}

// awaitNewWorkers waits until only new workers accept connections.
func (n *nginx) awaitNewWorkers(ctx context.Context, old []string) error {
	timeout := reloadTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)-replyTime)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	isOld := func(pid string) bool { return slices.Contains(old, pid) }
	for {
		workers, _ := n.workers() // none while the command restarts nginx
		if len(workers) > 0 && !slices.ContainsFunc(workers, isOld) {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the nginx of %s did not load the new configuration; see its error log", n.PIDFile)
		}
	}
}

// workers returns the process ids of the master's workers, except those that are shutting down.
func (n *nginx) workers() ([]string, error) {
	master, err := os.ReadFile(n.PIDFile)
	if err != nil {
		return nil, fmt.Errorf("start nginx, or set pidFile in LBREG_PLUGIN_CONFIG: %w", err)
	}
	processes, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return nil, err
	}
	var workers []string
	for _, process := range processes {
		// A process may end at any time, so read errors are expected.
		title, _ := os.ReadFile(process + "/cmdline")
		if strings.TrimRight(string(title), "\x00 ") != "nginx: worker process" {
			continue
		}
		status, _ := os.ReadFile(process + "/status")
		if bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%s\n", bytes.TrimSpace(master))) {
			workers = append(workers, filepath.Base(process))
		}
	}
	if len(workers) == 0 {
		return nil, fmt.Errorf("the process in %s has no worker: start nginx, and share its PID namespace", n.PIDFile)
	}
	return workers, nil
}
