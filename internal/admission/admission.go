// Package admission holds evictions and deletions until the balancers have drained.
//
// A [Server] runs in every replica. It answers the API server's reviews, records each
// request that must wait as an LBHold, and opens the gates of new pods. The leader's
// [Controller] moves the holds on, and opens the gates that await a balancer. Neither uses NATS,
// and neither writes to a balancer.
package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/kube"
)

const (
	// registerInterval is how often the certificate and the webhooks are checked.
	registerInterval = time.Minute
	// firstWarning is how many probes may fail while the Service has yet to lead to a new replica.
	firstWarning = 5
	// stopTime is how long open reviews get, and the gates of the pods that were admitted last.
	stopTime = 500 * time.Millisecond
)

// Server answers the API server's reviews.
type Server struct {
	Kube     *kube.Client
	Endpoint Endpoint
	// Namespace is lbreg's own.
	Namespace string
	Log       *slog.Logger

	caches      *caches
	credentials atomic.Pointer[credentials]
	// notReady is why the webhooks have yet to be registered.
	notReady atomic.Pointer[error]
	stopping atomic.Bool
	// creating makes the check of a disruption budget and the creation of a hold one step.
	creating sync.Mutex
	waiters  waiters
	// queued has the UID of each workload that waits for its turn.
	queued sync.Map
}

// Start serves until stop is called. It registers the webhooks in the background,
// so that a cluster which refuses them still has its balancers synced.
func (s *Server) Start(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Endpoint.listenAddress())
	if err != nil {
		return nil, fmt.Errorf("cannot serve admission (choose another port in LBREG_ADMISSION_URL): %w", err)
	}
	s.notReady.Store(new(errors.New("admission has yet to list LBRegistrars, LBHolds, Services and Pods")))
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	gates := newGateOpener(s.Kube, s.Log)
	s.caches = startCaches(ctx, s.Kube, gates, &running)
	gates.start(ctx, s.caches, &running)
	server := s.newHTTPServer()
	// The API server would keep its idle connections to a replica whose node has died, and lose a call on each.
	server.SetKeepAlivesEnabled(s.Endpoint.url != nil)
	running.Go(func() { _ = server.ServeTLS(listener, "", "") })
	running.Go(func() { s.keepRegistered(ctx) })

	return func() {
		s.stopping.Store(true)
		<-time.After(s.Endpoint.removalLag())
		grace, end := context.WithTimeout(ctx, stopTime)
		defer end()
		_ = server.Shutdown(grace)
		<-grace.Done()
		_ = server.Close()
		cancel()
		running.Wait()
	}, nil
}

// Check fails until the webhooks have been registered.
func (s *Server) Check(context.Context) error { return *s.notReady.Load() }

func (s *Server) newHTTPServer() *http.Server {
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current := s.credentials.Load(); current != nil {
			return current.serving, nil
		}
		return nil, *s.notReady.Load()
	}
	return &http.Server{
		Handler: s.handler(), ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate},
	}
}

func (s *Server) keepRegistered(ctx context.Context) {
	if !s.caches.awaitSync(ctx) {
		return
	}
	for failures := 0; ; {
		pause, registered := registerInterval, s.Check(ctx) == nil
		pods := s.caches.podBackends()
		complete, err := s.register(ctx, pods)
		if !registered {
			s.notReady.Store(&err)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil:
			s.Log.ErrorContext(ctx, "cannot register the webhooks, so evictions and deletions may not be held; "+
				"check that lbreg has the roles in deploy/base", "error", err)
		case !registered:
			s.Log.InfoContext(ctx, "holding evictions and deletions", "address", s.Endpoint.listenAddress())
		case !complete && failures == firstWarning:
			s.Log.WarnContext(ctx, "the API server does not reach the webhooks, so pods leave undrained; run lbreg doctor")
		}
		if failures++; complete {
			failures = 0
		} else {
			pause = backoff.After(failures)
		}
		if !s.awaitChange(ctx, pods, pause) {
			return
		}
	}
}

// awaitChange returns when other pods are backends, or after the pause. It reports false if ctx ended first.
func (s *Server) awaitChange(ctx context.Context, pods podBackends, pause time.Duration) bool {
	for timeout := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return false
		case <-timeout:
			return true
		case <-s.caches.changed:
			if !s.caches.podBackends().equal(pods) {
				return true
			}
		}
	}
}

// register makes sure that there is a certificate, and that the API server knows where to call.
// It reports false if the webhooks that fail closed must wait.
func (s *Server) register(ctx context.Context, pods podBackends) (complete bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, registerInterval)
	defer cancel()
	current, err := loadCredentials(ctx, s.Kube, s.Namespace, s.Endpoint.host(), time.Now())
	if err != nil {
		return false, err
	}
	s.credentials.Store(current)
	if complete = len(pods.services) == 0; !complete {
		if complete, err = s.mayRefuse(ctx); err != nil {
			return false, fmt.Errorf("check that the API server reaches the webhooks: %w", err)
		}
	}
	if !complete {
		pods.services = nil
	}
	err = applyConfiguration(ctx, s.Kube, s.Endpoint, current, pods)
	return complete && err == nil, err
}
