package containers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/ocisim"
)

// Each inject returns once lbreg has what it needs to recover. Its repair runs
// after the recovery: it checks that the fault happened, and undoes what is left of it.
var faults = []struct {
	name   string
	inject func(faultTest) (repair func())
}{
	{"KillReconcileMidWrite", killReconcileMidWrite},
	{"PauseReconcilePastItsLease", pauseReconcilePastItsLease},
	{"KillTheBridgeLeader", killTheBridgeLeader},
	{"RestartTheAPIServer", restartTheAPIServer},
	{"KillTheStreamLeader", killTheStreamLeader},
	{"CutANATSNodeOff", cutANATSNodeOff},
	{"StopAllOfNATS", stopAllOfNATS},
	{"WipeNATS", wipeNATS},
}

func killTheStreamLeader(t faultTest) func() {
	leader, _, err := t.streamLeader(bus.WorkStream)
	t.Must(err)
	t.Must(leader.kill())
	return func() { t.Must(leader.start()) }
}

// cutANATSNodeOff picks the server of the leading bridge, whose connection then hangs.
func cutANATSNodeOff(t faultTest) func() {
	bridge := t.leader()
	server, err := t.serverOf(bridge)
	t.Must(err)
	t.Must(server.cutOff())
	return func() {
		_, err := t.serverOf(bridge)
		t.Must(err)
		t.Must(server.reconnect())
	}
}

func stopAllOfNATS(t faultTest) func() {
	t.Must(together((*pod).stop, t.nats...))
	t.letChurn(5 * time.Second)
	t.Must(together((*pod).start, t.nats...))
	return nil
}

func wipeNATS(t faultTest) func() {
	wiped := time.Now()
	t.Must(together((*pod).kill, t.nats...))
	t.Must(t.remove(t.nats...))
	t.Must(t.startNATS())
	return func() {
		_, stream, err := t.streamLeader(bus.EventStream)
		t.Must(err)
		if stream.Created.Before(wiped) {
			t.Errorf("the log dates from %s, before the wipe", stream.Created)
		}
	}
}

func killTheBridgeLeader(t faultTest) func() {
	leader := t.leader()
	t.Must(leader.kill())
	return func() {
		if t.leader() == leader {
			t.Error("the dead bridge still holds the Lease")
		}
		t.Must(leader.start())
	}
}

// killReconcileMidWrite leaves a write that nobody knows of, and that runs until the next worker has seen it.
func killReconcileMidWrite(t faultTest) func() {
	worker, answer, finish := t.catchReconcile()
	defer answer()
	t.Must(worker.kill())
	if writes := t.LB.Writes(); writes[len(writes)-1].Outcome != ocisim.Pending {
		t.Fatal("the write has ended already")
	}
	var reads atomic.Int32
	t.LB.Before(ocisim.GetBalancer, 2, func() {
		if reads.Add(1) == 2 {
			finish()
		}
	})
	return func() {
		if t.transport == pull {
			t.Must(worker.start())
		}
	}
}

// pauseReconcilePastItsLease resumes the worker once another has taken the lease and written twice.
func pauseReconcilePastItsLease(t faultTest) func() {
	worker, answer, finish := t.catchReconcile()
	t.Must(worker.pause())
	finish()
	answer()
	t.AwaitWrites(t.LB, len(t.LB.Writes())+2)
	t.Must(worker.resume())
	return func() {
		if t.transport == overHTTP {
			t.Must(worker.stop())
		}
	}
}

// catchReconcile returns a worker that waits to hear that its write was accepted. The write runs until finish.
func (t faultTest) catchReconcile() (worker *pod, answer, finish func()) {
	trap := t.cloud.setTrap(t.LB)
	t.Eventually("a write", func() error {
		if len(trap.caught) == 0 {
			return fmt.Errorf("there have been %d", len(t.LB.Writes()))
		}
		return nil
	})
	caught, pods := <-trap.caught, t.allPods()
	if t.transport == overHTTP {
		replacement, err := t.newFunctionPod(bus.Reconcile)
		t.Must(err)
		t.services[bus.Reconcile].Replace(replacement)
	}
	return pods[slices.IndexFunc(pods, func(p *pod) bool { return p.address() == caught.worker })],
		func() { close(trap.answer) }, caught.finish
}

// restartTheAPIServer keeps it away for longer than the leader can go without renewing its Lease.
func restartTheAPIServer(t faultTest) func() {
	t.refusalsExpected = true
	leader := t.leader()
	t.cluster.StopAPIServer()
	t.Eventually("the leader to step down", func() error {
		metrics, err := install.Get(leader.url(":8081/metrics"))
		if err == nil && !strings.Contains(metrics, "\nlbreg_leader 0\n") {
			return errors.New("it leads")
		}
		return err
	})
	t.Must(t.cluster.StartAPIServer(t.Context()))
	return nil
}
