// Package peers gives one history to replicas that each have an embedded NATS server.
//
// Every replica copies from every other, as the NATS user that can only read, over mutual TLS.
// Nothing waits for a copy, so a replica works just as well alone.
package peers

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/embedded"
)

const (
	// copyInterval is how far a copy is behind its original.
	copyInterval = 500 * time.Millisecond
	// upkeepInterval is how often a standby's streams are checked.
	upkeepInterval = 2 * time.Second
	// catchUpTime is how long a new leader waits for the end of the other's log.
	catchUpTime = 3 * time.Second
	// handoverTime is longer than the Lease takes to pass after a clean stop, and shorter than after a crash.
	handoverTime = 8 * time.Second
)

// Replica is this process among its peers.
type Replica struct {
	Client kubernetes.Interface
	// Pod is its own, in Namespace. Selector matches the pods of all the replicas.
	Namespace, Pod, Selector string
	// Listen is where the others reach it.
	Listen  string
	Server  *embedded.Server
	Bus     *bus.Bus
	Storage bus.Storage
	Log     *slog.Logger

	pods        cache.Store
	credentials atomic.Pointer[credentials]
	// readers counts the connections of other replicas.
	readers atomic.Int64
	// copiedAt is when the last complete copy from any replica began.
	copiedAt atomic.Pointer[time.Time]

	linksMu sync.Mutex
	links   map[string]*link

	// leadingMu is held while a standby does what only a bridge may do during a term.
	leadingMu sync.Mutex
	leading   bool
}

// Start copies and serves the history until stop is called. The server must have its data folder.
func (r *Replica) Start(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot serve the history to other replicas (choose another LBREG_PEERS_ADDR): %w", err)
	}
	starting := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	keeper := r.Bus.NewKeeper(r.Storage)
	r.upkeep(ctx, keeper)
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) { r.upkeep(ctx, keeper) }, upkeepInterval)
	})
	running.Go(func() { r.keepCredentials(ctx) })
	running.Go(func() { r.serve(ctx, listener, &running) })
	r.watchPods(ctx, starting, &running)
	r.updateLinks(ctx, &running)
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) { r.updateLinks(ctx, &running) }, copyInterval/2)
	})
	return func() {
		if r.readers.Load() > 0 {
			<-time.After(2 * copyInterval) // for them to copy the end of the log
		}
		cancel()
		running.Wait()
	}, nil
}

// watchPods returns once the pods are listed, or starting has ended.
func (r *Replica) watchPods(ctx, starting context.Context, running *sync.WaitGroup) {
	source := cache.NewFilteredListWatchFromClient(r.Client.CoreV1().RESTClient(), "pods", r.Namespace,
		func(options *metav1.ListOptions) { options.LabelSelector = r.Selector })
	var informer cache.Controller
	r.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source, ObjectType: &corev1.Pod{}, Handler: cache.ResourceEventHandlerFuncs{},
	})
	running.Go(func() { informer.RunWithContext(ctx) })
	cache.WaitForCacheSync(starting.Done(), informer.HasSynced)
}

// upkeep creates and trims the streams of the history. A failure shows in the copying.
func (r *Replica) upkeep(ctx context.Context, keeper *bus.Keeper) {
	_ = r.asStandby(func() error {
		_, err := keeper.EnsureHistory(ctx)
		return err
	})
}

// asStandby does nothing during a term.
func (r *Replica) asStandby(do func() error) error {
	r.leadingMu.Lock()
	defer r.leadingMu.Unlock()
	if r.leading {
		return nil
	}
	return do()
}

func (r *Replica) setLeading(leading bool) {
	r.leadingMu.Lock()
	defer r.leadingMu.Unlock()
	r.leading = leading
}

// BeginTerm copies what the last leader left, and then leaves the checkpoint to the bridge until end is called.
// It reports whether the copy is likely to have reached the end of that leader's log.
func (r *Replica) BeginTerm(term context.Context) (caughtUp bool, end func()) {
	began := time.Now()
	err := wait.PollUntilContextTimeout(term, copyInterval/10, catchUpTime, true, func(context.Context) (bool, error) {
		return r.countLinks(func(l *link) bool { return l.mayHaveMore(began) }) == 0, nil
	})
	r.setLeading(true)
	at := r.copiedAt.Load()
	return err == nil && at != nil && began.Sub(*at) < handoverTime, func() { r.setLeading(false) }
}

// OnOtherNodes counts the replicas that are being copied from, and that would outlive this one's node.
func (r *Replica) OnOtherNodes() int {
	own := r.pod(r.Pod)
	return r.countLinks(func(l *link) bool {
		peer := r.pod(l.pod)
		return l.works() && own != nil && peer != nil && peer.Spec.NodeName != own.Spec.NodeName
	})
}

// pod returns nil if there is no such replica.
func (r *Replica) pod(name string) *corev1.Pod {
	found, _, _ := r.pods.GetByKey(r.Namespace + "/" + name)
	pod, _ := found.(*corev1.Pod)
	return pod
}

// others returns the pods of the other replicas.
func (r *Replica) others() (pods []*corev1.Pod) {
	for _, item := range r.pods.List() {
		if pod := item.(*corev1.Pod); pod.Name != r.Pod {
			pods = append(pods, pod)
		}
	}
	return pods
}
