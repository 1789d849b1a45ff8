package main

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// number returns what the pattern's group matches in text.
func number(pattern string, text []byte) float64 {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		must(fmt.Errorf("found no %s", pattern))
	}
	return get(strconv.ParseFloat(string(match[1]), 64))
}

func procFile(p *process.Process, name string) []byte {
	return get(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), name)))
}

// peakMemory is the most that has been resident, the binary's own pages included.
func peakMemory(p *process.Process) float64 {
	return 1024 * number(`VmHWM:\s+(\d+)`, procFile(p, "status"))
}

func residentMemory(p *process.Process) float64 {
	return 1024 * number(`VmRSS:\s+(\d+)`, procFile(p, "status"))
}

func cpuTime(p *process.Process) time.Duration {
	const userTime, systemTime, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(string(procFile(p, "stat")))
	return time.Duration(get(strconv.Atoi(fields[userTime]))+get(strconv.Atoi(fields[systemTime]))) * tick
}

func (b *bench) goroutines() float64 {
	response := get(http.Get(b.OpsURL() + "/metrics")) //nolint:bodyclose // closed on the next line
	defer response.Body.Close()
	return number(`(?m)^go_goroutines (\d+)`, get(io.ReadAll(response.Body)))
}

func (b *bench) diskUsed() (bytes float64) {
	// Files come and go meanwhile, so errors are ignored.
	_ = filepath.Walk(b.DataDir(), func(_ string, info fs.FileInfo, _ error) error {
		if info != nil && !info.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}

// streamState reads one of lbreg's streams.
func (b *bench) streamState(name string) jetstream.StreamState {
	conn := get(nats.Connect(b.NATSURL(), bus.LocalCredentials))
	defer conn.Close()
	return get(get(jetstream.New(conn)).Stream(b.ctx, name)).CachedInfo().State
}

// published counts every event and wake-up so far.
func (b *bench) published() uint64 {
	return b.streamState(bus.EventStream).LastSeq + b.streamState(bus.WorkStream).LastSeq
}

// calls counts requests by kind.
type calls map[string]float64

var requestCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="(\w+)",.*verb="(\w+)".*\} (\S+)$`)

// apiCalls is the API server's own count of the requests that lbreg makes for a
// change. It leaves out watches, Leases, and the writes of Nodes, which are ours.
func (b *bench) apiCalls() calls {
	counts := calls{}
	metrics := get(b.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.ctx))
	for _, match := range requestCount.FindAllStringSubmatch(string(metrics), -1) {
		resource, verb := match[1], match[2]
		kind := "writes"
		if verb == "GET" || verb == "LIST" {
			kind = "reads"
		}
		if verb != "WATCH" &&
			(slices.Contains([]string{"lbregistrars", "lbledgers", "nodecleans", "secrets", "events"}, resource) ||
				resource == "nodes" && kind == "reads") {
			counts[kind] += get(strconv.ParseFloat(match[3], 64))
		}
	}
	return counts
}

// countRequests is the API server's count of the requests whose labels match.
func (b *bench) countRequests(labels string) (total float64) {
	metrics := get(b.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.ctx))
	pattern := regexp.MustCompile(`(?m)^apiserver_request_total\{` + labels + `\} (\S+)$`)
	for _, match := range pattern.FindAllStringSubmatch(string(metrics), -1) {
		total += get(strconv.ParseFloat(match[1], 64))
	}
	return total
}

func (b *bench) providerCalls() calls {
	counts := calls{}
	for _, call := range b.Sim.Calls() {
		counts[string(call.Kind)]++
	}
	return counts
}

// per returns the calls made since before, for each of n changes.
func (c calls) per(before calls, n int) calls {
	made := calls{}
	for kind, count := range c {
		if count > before[kind] {
			made[kind] = (count - before[kind]) / float64(n)
		}
	}
	return made
}

func (c calls) total() (sum float64) {
	for _, count := range c {
		sum += count
	}
	return sum
}

func (c calls) String() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, mean(c[kind])+" "+kind)
	}
	return strings.Join(parts, ", ")
}
