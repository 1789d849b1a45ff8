package history_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// BenchmarkCommands runs the real binary on the log of 50 backends that are replaced five at a time.
func BenchmarkCommands(b *testing.B) {
	binary, err := sandbox.Binary()
	check.NoError(b, err)
	w, export := newWorld(b, bus.Storage{}, 50), filepath.Join(b.TempDir(), "export.jsonl")
	for _, events := range []uint64{20_000, 100_000} {
		for w.state(b, bus.EventStream).Msgs < events {
			w.churn(5)
		}
		b.Logf("%d decisions, %d MiB of events and %d MiB of inputs", w.decisions,
			w.state(b, bus.EventStream).Bytes>>20, w.state(b, bus.InputStream).Bytes>>20)
		run := func(name, stdout string, args ...string) {
			b.Run(fmt.Sprintf("%d/%s", events, name), func(b *testing.B) { measure(b, stdout, binary, args) })
		}
		node := nodeName(w.oldest / 2)
		run("export", export, "events", "-o", "json", string(w.source))
		run("why/nats", os.DevNull, "why", node, string(w.source))
		run("why/file", os.DevNull, "why", node, "--file", export)
		run("replay/nats", os.DevNull, "replay", string(w.source))
		run("replay/file", os.DevNull, "replay", "--file", export)
	}
}

// measure reports the command's own CPU time, and on Linux its peak memory.
func measure(b *testing.B, stdout, binary string, args []string) {
	var cpu time.Duration
	var peak float64
	highWater := regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
	for b.Loop() {
		output, err := os.Create(stdout)
		check.NoError(b, err)
		cmd := exec.Command(binary, args...)
		cmd.Stdout, cmd.Stderr = output, os.Stderr
		check.NoError(b, cmd.Start())
		done := make(chan error)
		go func() { done <- cmd.Wait() }()
		// The rusage of a child counts the memory of the parent that it was forked from.
		for tick, running := time.Tick(10*time.Millisecond), true; running; {
			select {
			case err = <-done:
				running = false
			case <-tick:
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
				if m := highWater.FindSubmatch(status); m != nil {
					kiB, _ := strconv.ParseFloat(string(m[1]), 64)
					peak = max(peak, kiB/1024)
				}
			}
		}
		check.NoError(b, err)
		check.NoError(b, output.Close())
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(peak, "peak-MiB")
}

// BenchmarkStoreInput is the work that one node's change adds to a write. Reconcile does it while it saves the ledger.
func BenchmarkStoreInput(b *testing.B) {
	for _, nodes := range []int{50, 500} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			w := newWorld(b, bus.Storage{}, nodes)
			w.sync()
			var took []time.Duration
			for b.Loop() {
				w.taint("worker-1")
				in, start := w.input(), time.Now()
				w.storeInput(in)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2]), "ns/op") // the median
		})
	}
}
