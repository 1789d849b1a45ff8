// Package activator stands in for Knative's activator and autoscaler. It holds a request while it starts the
// function's pod, and stops the pod once it has been idle.
package activator

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// Pod is a process or a container that serves a function. It can be started again after it has ended.
type Pod interface {
	// Start returns once the pod accepts requests.
	Start() error
	// Stop fails unless the pod ends cleanly.
	Stop() error
	// Endpoint is the pod's host and port, or empty if it is not running.
	Endpoint() string
}

// Usage is what a function has been asked to do so far.
type Usage struct {
	Requests, ColdStarts int
	Running              bool
}

// Activator is the HTTP handler in front of one function.
type Activator struct {
	idle time.Duration

	mu  sync.Mutex
	pod Pod
	// open counts the requests that are at the pod now.
	open, requests, coldStarts int
	closed                     bool
	errs                       error
}

// New returns an activator that stops the pod when it has had no request for the idle time.
func New(pod Pod, idle time.Duration) *Activator {
	return &Activator{pod: pod, idle: idle}
}

func (a *Activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pod, endpoint, err := a.enter()
	defer a.leave(pod)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: endpoint})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	proxy.ServeHTTP(w, r)
}

func (a *Activator) enter() (_ Pod, endpoint string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open++
	a.requests++
	if a.pod.Endpoint() == "" {
		a.coldStarts++
		err = a.pod.Start()
		a.errs = errors.Join(a.errs, err)
	}
	return a.pod, a.pod.Endpoint(), err
}

func (a *Activator) leave(pod Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pod != a.pod {
		return
	}
	a.open--
	requests := a.requests
	time.AfterFunc(a.idle, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.open == 0 && a.requests == requests {
			a.stop()
		}
	})
}

func (a *Activator) stop() {
	if !a.closed && a.pod.Endpoint() != "" {
		a.errs = errors.Join(a.errs, a.pod.Stop())
	}
}

// Replace sends later requests to another pod, as when one fails its readiness probe. The old pod is left as it is.
func (a *Activator) Replace(pod Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pod, a.open = pod, 0
}

// ScaleToZero stops the pod now.
func (a *Activator) ScaleToZero() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop()
}

// Usage waits for a start or stop that is under way.
func (a *Activator) Usage() Usage {
	a.mu.Lock()
	defer a.mu.Unlock()
	return Usage{Requests: a.requests, ColdStarts: a.coldStarts, Running: a.pod.Endpoint() != ""}
}

// TakeErrors returns the failed starts and unclean stops since the last call.
func (a *Activator) TakeErrors() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err, a.errs = a.errs, nil
	return err
}

// Close leaves the pod to the caller: the activator will not stop it any more.
func (a *Activator) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}
