// Package haproxytest runs a real HAProxy on loopback, for tests and demos.
package haproxytest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/pki"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// ErrNotInstalled is what [Start] returns on a machine without HAProxy.
var ErrNotInstalled = errors.New(
	"haproxy 2.6 or later is not installed (apt-get install haproxy, or brew install haproxy)")

// Options describe the configuration file.
type Options struct {
	Backends []Backend
	// TLS adds a mutual-TLS listener for the Runtime API, on 127.0.0.1.
	// Instances that one registrar names share a Bundle.
	TLS *pki.Bundle
	// Sections is appended to the file as it is.
	Sections string
}

// Backend is a round-robin HAProxy backend with an HTTP frontend of its own.
type Backend struct {
	Name string
	// Lines go into its section, such as "server static 127.0.0.9:8080".
	Lines []string
}

// HAProxy is a running instance.
type HAProxy struct {
	// Address is the admin socket, as "unix:///path".
	Address string
	// TLSAddress is the mutual-TLS listener, as "host:port", if there is one.
	TLSAddress string

	binary, dir string
	frontends   map[string]string
	ports       []*port.Reservation
	// A reload leaves the older processes to finish their connections.
	processes []*process.Process
	pid       int
}

func find() (string, error) {
	// Debian installs it outside an ordinary user's PATH.
	for _, name := range []string{"haproxy", "/usr/sbin/haproxy"} {
		if binary, err := exec.LookPath(name); err == nil {
			return binary, nil
		}
	}
	return "", ErrNotInstalled
}

// Require skips the test without HAProxy, as [check.Require] does.
func Require(t testing.TB) {
	t.Helper()
	_, err := find()
	check.Require(t, err)
}

// New starts an instance that stops when the test ends. It calls [Require].
func New(t testing.TB, opts Options) *HAProxy {
	t.Helper()
	Require(t)
	h, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatalf("start HAProxy: %v", err)
	}
	t.Cleanup(h.Stop)
	return h
}

// Start returns an instance that is ready for use. It runs until
// [HAProxy.Stop]; ctx only bounds the start.
func Start(ctx context.Context, opts Options) (*HAProxy, error) {
	binary, err := find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "lbreg-haproxy-")
	if err != nil {
		return nil, err
	}
	h := &HAProxy{binary: binary, dir: dir, frontends: map[string]string{}}
	h.Address = "unix://" + h.path(socketFile)
	if err = h.Configure(opts); err == nil {
		err = h.launch(ctx)
	}
	if err != nil {
		h.Stop()
		return nil, err
	}
	return h, nil
}

// URL returns the base URL of a backend's frontend.
func (h *HAProxy) URL(backend string) string {
	return "http://" + h.frontends[backend]
}

// SaveState writes the state file, which each later reload or restart loads.
func (h *HAProxy) SaveState(ctx context.Context) error {
	state, err := h.Command(ctx, "show servers state")
	if err != nil {
		return err
	}
	return h.write(stateFile, []byte(state+"\n"))
}

// Crash kills every process, and keeps the files and addresses for [HAProxy.Restart].
func (h *HAProxy) Crash() {
	for _, p := range h.processes {
		p.Kill()
	}
	h.processes = nil
}

// Restart starts an instance that has crashed.
func (h *HAProxy) Restart(ctx context.Context) error { return h.launch(ctx) }

// Reload hands the listeners to a new process, which knows only the configuration
// file and any state file.
func (h *HAProxy) Reload(ctx context.Context) error {
	return h.launch(ctx, "-x", h.path(socketFile), "-sf", strconv.Itoa(h.pid))
}

// Stop ends the instance and deletes its files. It may be called again.
func (h *HAProxy) Stop() {
	h.Crash()
	for _, r := range h.ports {
		r.Release()
	}
	_ = os.RemoveAll(h.dir)
}

func (h *HAProxy) launch(ctx context.Context, args ...string) error {
	cmd := exec.Command(h.binary, append([]string{"-db", "-f", h.path(configFile)}, args...)...)
	cmd.Dir = h.dir
	p, err := process.Start(cmd, h.path("haproxy.log"))
	if err != nil {
		return err
	}
	h.processes, h.pid = append(h.processes, p), cmd.Process.Pid

	return p.Await(ctx, func(ctx context.Context) error {
		info, err := h.Command(ctx, "show info")
		if err == nil && !strings.Contains(info, fmt.Sprintf("\nPid: %d\n", h.pid)) {
			return errors.New("the old process answered")
		}
		return err
	})
}

func (h *HAProxy) path(name string) string {
	return filepath.Join(h.dir, name)
}
