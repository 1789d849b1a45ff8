package containers

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/lbreg/lbreg/internal/bus"
)

// activator stands in for Knative: it holds a request while it starts the
// function's container, and stops the container once it has been idle.
type activator struct {
	*httptest.Server
	site     *site
	function bus.Function

	mu  sync.Mutex
	pod *pod
	// open counts the requests at the pod now, and requests all so far.
	open, requests, starts int
	closed                 bool
	errs                   error
}

func (s *site) newActivator(function bus.Function) (a *activator, err error) {
	a = &activator{site: s, function: function}
	if err := a.replacePod(); err != nil {
		return nil, err
	}
	a.Server, err = s.serve(a)
	return a, err
}

// replacePod sends later requests to a new pod, as when one fails its readiness probe.
func (a *activator) replacePod() error {
	p, err := a.site.newComponent(a.site.shipped.functions[a.function], podOptions{name: string(a.function), ready: ":8080/healthz", env: []string{"PORT=8080"}})
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pod, a.open = p, 0
	return nil
}

func (a *activator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, err := a.enter()
	defer a.leave(p)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.address() + ":8080"})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	proxy.ServeHTTP(w, r)
}

func (a *activator) enter() (_ *pod, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open++
	a.requests++
	if a.pod.address() == "" {
		a.starts++
		err = a.pod.start()
		a.errs = errors.Join(a.errs, err)
	}
	return a.pod, err
}

func (a *activator) leave(p *pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p != a.pod {
		return
	}
	a.open--
	requests := a.requests
	time.AfterFunc(a.site.idle, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.open == 0 && a.requests == requests {
			a.stop()
		}
	})
}

func (a *activator) stop() {
	if !a.closed && a.pod.address() != "" {
		a.errs = errors.Join(a.errs, a.pod.stop())
	}
}

func (a *activator) scaleToZero() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop()
}

// usage is what a function has been asked to do, and whether Docker says that it runs.
type usage struct {
	requests, starts int
	running          bool
}

func (a *activator) usage() (usage, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state, err := a.pod.State(background)
	if err != nil {
		return usage{}, err
	}
	return usage{a.requests, a.starts, state.Running}, nil
}

// takeErrors returns the starts that failed and the stops that were not clean.
func (a *activator) takeErrors() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err, a.errs = a.errs, nil
	return err
}

func (a *activator) close() {
	a.CloseClientConnections()
	a.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}
