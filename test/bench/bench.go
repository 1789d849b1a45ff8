package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

const (
	setName     = "web"
	backendPort = 30080
)

// bench is one cluster, and what runs against it.
type bench struct {
	*rig.Rig
	ctx       context.Context
	running   []*process.Process
	nodes     int
	balancers int
}

// failure unwinds a benchmark, which has no use for going on after an error.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func onNewCluster(ctx context.Context, run func(*bench)) (err error) {
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	b := &bench{ctx: ctx}
	if b.Rig, err = rig.New(ctx, cluster); err != nil {
		return err
	}
	defer b.Close()
	defer b.stopAll()
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			log, _ := os.ReadFile(b.LogFile())
			err = fmt.Errorf("%w\nthe end of lbreg's log:\n%s", p.error, log[max(0, len(log)-4096):])
		default:
			panic(p)
		}
	}()
	run(b)
	return nil
}

// contender starts a controller that fills the balancers with a pool's nodes.
type contender func(balancers []*ocisim.Balancer, pool string) *process.Process

// register applies a registrar for each balancer.
func (b *bench) register(balancers []*ocisim.Balancer, pool string) {
	for _, balancer := range balancers {
		r := rig.Registrar(filepath.Ext(balancer.ID)[1:], balancer.ID, setName, backendPort)
		r.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}}
		get(b.Kube.Registrars.Create(b.ctx, r, metav1.CreateOptions{}))
	}
}

func (b *bench) startLbreg(env ...string) *process.Process {
	b.running = append(b.running, get(b.Run(append(env, "LBREG_PROFILE_ADDR="+*profileAddr)...)))
	return b.running[len(b.running)-1]
}

func (b *bench) lbreg(balancers []*ocisim.Balancer, pool string) *process.Process {
	b.register(balancers, pool)
	return b.startLbreg()
}

// released returns the last release as a contender.
func (b *bench) released() contender {
	program := get(sandbox.BuildReleased(b.ctx))
	return func(balancers []*ocisim.Balancer, pool string) *process.Process {
		defer func(current string) { b.Binary = current }(b.Binary)
		b.Binary = program
		return b.lbreg(balancers, pool)
	}
}

// baseline returns the contender that lbreg is measured against.
func (b *bench) baseline() contender {
	binary := filepath.Join(b.Dir, "baseline")
	build := exec.CommandContext(b.ctx, "go", "build", "-o", binary, "./test/bench/baseline")
	build.Dir, build.Stderr = get(sandbox.Root()), os.Stderr
	must(build.Run())
	return func(balancers []*ocisim.Balancer, pool string) *process.Process {
		key := ocisim.DefaultKey()
		cmd := exec.Command(binary, "-tenancy", key.Tenancy, "-user", key.User, "-fingerprint", key.Fingerprint,
			"-endpoint", b.OCIEndpoint(), "-set", setName, "-port", fmt.Sprint(backendPort), "-pool", pool)
		for _, balancer := range balancers {
			cmd.Args = append(cmd.Args, balancer.ID)
		}
		cmd.Env = []string{"KUBECONFIG=" + b.Kubeconfig, "KEY=" + string(key.PEM)}
		b.running = append(b.running, get(process.Start(cmd, b.LogFile())))
		return b.running[len(b.running)-1]
	}
}

func (b *bench) stopAll() {
	for _, p := range b.running {
		_ = p.Signal(syscall.SIGTERM) // it may have ended by itself
		_ = p.Wait()
	}
	b.running = nil
}

// reset stops the contender, and leaves the next no registrars and an empty NATS.
func (b *bench) reset() {
	b.stopAll()
	must(os.RemoveAll(b.DataDir()))
	for _, resource := range []string{"lbregistrars", "lbledgers"} {
		get(b.Kubectl(b.ctx, "delete", "--raw", "/apis/"+v1alpha1.GroupVersion.String()+"/"+resource))
	}
}

func (b *bench) newBalancers(n int) []*ocisim.Balancer {
	balancers := make([]*ocisim.Balancer, n)
	for i := range balancers {
		b.balancers++
		balancers[i] = b.Sim.AddBalancer(ocisim.NetworkLoadBalancerID(fmt.Sprint("b", b.balancers)))
		balancers[i].AddSet(setName, ocisim.SetOptions{})
	}
	return balancers
}

// await polls gently: the figures come from the simulator's own clock, not from when this returns.
func (b *bench) await(what string, interval time.Duration, done func() bool) {
	err := wait.PollUntilContextTimeout(b.ctx, interval, 5*time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		must(fmt.Errorf("waiting for %s: %w", what, err))
	}
}

// awaitBackends returns when the last write that gave every balancer n backends finished.
func (b *bench) awaitBackends(balancers []*ocisim.Balancer, n int) (finished time.Time) {
	for _, balancer := range balancers {
		b.await(fmt.Sprint(n, " backends"), 20*time.Millisecond,
			func() bool { return len(balancer.Backends(setName)) == n })
		if writes := balancer.Writes(); len(writes) > 0 && writes[len(writes)-1].Finished.After(finished) {
			finished = writes[len(writes)-1].Finished
		}
	}
	return finished
}

// awaitIdle waits until every registrar is synced, and the contender has stopped using the CPU.
func (b *bench) awaitIdle(p *process.Process) {
	b.await("the registrars to be synced", 250*time.Millisecond, func() bool {
		registrars, _, err := b.Kube.ListRegistrars(b.ctx)
		must(err)
		return !slices.ContainsFunc(registrars, func(r *v1alpha1.LBRegistrar) bool {
			return !meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.SyncedCondition)
		})
	})
	last := -time.Second
	b.await("it to be idle", 250*time.Millisecond, func() bool {
		before := last
		last = cpuTime(p)
		return last-before <= 10*time.Millisecond
	})
}

// pace lets time pass, where a workload is defined by it.
func (b *bench) pace(until time.Time) {
	select {
	case <-time.After(time.Until(until)):
	case <-b.ctx.Done():
		must(b.ctx.Err())
	}
}
