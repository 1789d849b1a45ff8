package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// Process is an "lbreg run" that ends with the test.
type Process struct {
	*process.Process
	install *Install
	OpsURL  string
}

// Port returns an address that stays free for the test.
func (i *Install) Port() *port.Reservation {
	i.t.Helper()
	address, err := port.Reserve(port.Loopback)
	i.Must(err)
	i.t.Cleanup(address.Release)
	return address
}

// Start starts an "lbreg run", and waits until it is ready.
func (i *Install) Start(cmd *exec.Cmd) *Process {
	i.t.Helper()
	address := i.Port().String()
	cmd.Env = append(cmd.Env, "LBREG_OPS_ADDR="+address)
	started, err := process.Start(cmd, i.LogFile())
	i.Must(err)
	i.t.Cleanup(started.Kill)
	p := &Process{started, i, "http://" + address}
	i.Must(p.Await(i.t.Context(), func(context.Context) error {
		_, err := Get(p.OpsURL + "/readyz")
		return err
	}))
	return p
}

// Stop asks the process to end, which it must do cleanly.
func (p *Process) Stop() {
	p.install.t.Helper()
	p.install.Must(p.Signal(syscall.SIGTERM))
	p.install.Must(p.Wait())
}

// Metric returns the value of a series, written as /metrics has it.
func (p *Process) Metric(series string) (float64, error) {
	body, err := Get(p.OpsURL + "/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(body) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("there is no %s", series)
}

// AwaitMetric waits for a series to be within bounds, and returns its value.
func (p *Process) AwaitMetric(series string, low, high float64) (value float64) {
	p.install.t.Helper()
	check.Eventually(p.install.t, series, func() (err error) {
		if value, err = p.Metric(series); err == nil && (value < low || value > high) {
			err = fmt.Errorf("it is %v, and not from %v to %v", value, low, high)
		}
		return err
	})
	return value
}

// Idle says what work is left in the queues of a leading bridge. A pause between
// calls proves nothing: a wake-up may be waiting to be delivered again.
func Idle(opsURL string) error {
	body, err := Get(opsURL + "/metrics")
	if err != nil {
		return err
	}
	if !strings.Contains(body, "\nlbreg_nats_up 1\n") {
		return errors.New("it has not heard of every queue")
	}
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "lbreg_queue_") && !strings.HasSuffix(line, " 0\n") {
			return errors.New(line)
		}
	}
	return nil
}

// Get returns a response's body, and an error too unless its status is 200.
func Get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
