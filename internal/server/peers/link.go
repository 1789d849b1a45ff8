package peers

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/history/inputs"
	"github.com/lbreg/lbreg/internal/kube"
)

const (
	// portName is that of the container port at which a replica serves the others.
	portName = "peers"
	// dialTimeout allows for one lost packet.
	dialTimeout = 2500 * time.Millisecond
	// pingInterval makes a dead connection end in three seconds.
	pingInterval = time.Second
)

// link copies from one other replica.
type link struct {
	pod, address string
	stop         context.CancelFunc
	// last is nil until an attempt has ended.
	last atomic.Pointer[attempt]
}

// attempt is one try at copying everything.
type attempt struct {
	began time.Time
	err   error
}

func (l *link) works() bool {
	last := l.last.Load()
	return last != nil && last.err == nil
}

// mayHaveMore reports whether waiting could bring what the replica logged until the given time.
func (l *link) mayHaveMore(until time.Time) bool {
	last := l.last.Load()
	return last == nil || last.err == nil && last.began.Before(until)
}

// peerAddress is empty for a pod that does not serve its history.
func peerAddress(pod *corev1.Pod) string {
	if pod.Status.PodIP == "" || kube.PodIsFinished(pod) {
		return ""
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == portName {
				return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort)))
			}
		}
	}
	return ""
}

// updateLinks keeps a link to each other replica. One that is stopping counts, since it has the end of the log.
func (r *Replica) updateLinks(ctx context.Context, running *sync.WaitGroup) {
	r.linksMu.Lock()
	defer r.linksMu.Unlock()
	links := map[string]*link{}
	for _, pod := range r.others() {
		switch address, known := peerAddress(pod), r.links[pod.Name]; {
		case known != nil && known.address == address:
			links[pod.Name] = known
		case address != "":
			ctx, stop := context.WithCancel(ctx)
			l := &link{pod: pod.Name, address: address, stop: stop}
			links[pod.Name] = l
			running.Go(func() { r.follow(ctx, l) })
		}
	}
	for name, l := range r.links {
		if links[name] != l {
			l.stop()
		}
	}
	r.links = links
}

func (r *Replica) countLinks(matches func(*link) bool) (count int) {
	r.linksMu.Lock()
	defer r.linksMu.Unlock()
	for _, l := range r.links {
		if matches(l) {
			count++
		}
	}
	return count
}

// follow copies until ctx ends, over one connection after another.
func (r *Replica) follow(ctx context.Context, l *link) {
	// answered means that the pod's node has been reached, and has not been found dead since.
	answered, failures := false, 0
	for ctx.Err() == nil {
		delay := copyInterval
		peer, err := r.connect(ctx, l.address)
		switch {
		case err == nil:
			answered = true
			err = r.copyFrom(ctx, l, peer, func() { failures = 0 })
			peer.Close()
			// Each connection reads both logs from their start.
			failures++
			delay = backoff.After(failures)
		case answered && isSilence(err):
			answered = !r.markDead(ctx, l.pod)
		}
		r.record(ctx, l, attempt{began: time.Now(), err: err})
		backoff.Pause(ctx, delay)
	}
}

// record logs a change between copying and failing.
func (r *Replica) record(ctx context.Context, l *link, a attempt) {
	switch last := l.last.Swap(&a); {
	case ctx.Err() != nil:
	case a.err == nil && (last == nil || last.err != nil):
		r.Log.InfoContext(ctx, "copying the history from another replica", "pod", l.pod)
	case a.err != nil && (last == nil || last.err == nil):
		r.Log.WarnContext(ctx, "cannot copy the history from another replica; retrying",
			"pod", l.pod, "address", l.address, "error", a.err)
	}
}

// connect makes a connection that does not come back, because the other server may then have lost messages.
func (r *Replica) connect(ctx context.Context, address string) (*bus.Bus, error) {
	c, err := r.awaitCredentials(ctx)
	if err != nil {
		return nil, err
	}
	// NATS would not say why a dial failed.
	probe, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	url := "nats://" + address
	reader := bus.Access{NatsUser: bus.ReaderUser, NatsPassword: c.readerPassword}
	return bus.Connect(url, slog.New(slog.DiscardHandler), append(reader.NatsOptions(url),
		nats.SetCustomDialer(&tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * dialTimeout}, Config: c.client}),
		nats.RetryOnFailedConnect(false), nats.NoReconnect(), nats.PingInterval(pingInterval))...)
}

// copyFrom copies at each interval until that fails.
func (r *Replica) copyFrom(ctx context.Context, l *link, peer *bus.Bus, succeeded func()) error {
	copier := r.Bus.NewCopier(peer, r.Storage.MaxAge, inputs.Referenced)
	for {
		began := time.Now()
		if err := r.copyOnce(ctx, copier); err != nil {
			return err
		}
		succeeded()
		r.copiedAt.Store(&began)
		r.record(ctx, l, attempt{began: began})
		if !backoff.Pause(ctx, copyInterval) {
			return ctx.Err()
		}
	}
}

func (r *Replica) copyOnce(ctx context.Context, copier *bus.Copier) error {
	checkpoint, err := copier.TheirCheckpoint(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	// A checkpoint that is missing or damaged must not hold up the log. The next bridge logs a gap.
	if err := copier.Copy(ctx); err != nil || checkpoint == nil {
		return err
	}
	return r.asStandby(func() error { return copier.AdoptCheckpoint(ctx, checkpoint) })
}
