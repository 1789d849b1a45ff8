package ocisim

import (
	"net/http"
	"slices"
	"time"
)

// Health is the result of a balancer's check of a backend.
type Health string

// The results. A backend is OK until a test says otherwise.
const (
	OK       Health = "OK"
	Warning  Health = "WARNING"
	Critical Health = "CRITICAL"
	Unknown  Health = "UNKNOWN"
)

type healthRule struct {
	matches func(Backend) bool
	health  Health
}

// SetAddressHealth sets the health of every backend at address, present or to
// come. Where several settings match a backend, the latest wins.
func (b *Balancer) SetAddressHealth(address string, h Health) {
	b.setHealth(h, func(backend Backend) bool { return backend.Address == address })
}

// SetPortHealth is like [Balancer.SetAddressHealth] for every backend on port.
func (b *Balancer) SetPortHealth(port int, h Health) {
	b.setHealth(h, func(backend Backend) bool { return backend.Port == port })
}

func (b *Balancer) setHealth(h Health, matches func(Backend) bool) {
	defer b.sim.lock()()
	b.health = append(b.health, healthRule{matches, h})
}

func (b *Balancer) healthOf(s *set, backend Backend) Health {
	if len(s.listeners) == 0 {
		return Unknown
	}
	for _, rule := range slices.Backward(b.health) {
		if rule.matches(backend) {
			return rule.health
		}
	}
	return OK
}

// healthData is the health of a balancer's backends, as OCI last collected it.
type healthData struct {
	at   time.Time
	sets map[string][]checkedBackend
}

type checkedBackend struct {
	name   string
	health Health
}

// FreezeHealth makes the health calls answer with the present data until refresh is called.
// OCI refreshes it every 3 minutes. The count of backends lags too, which is the worst case.
func (b *Balancer) FreezeHealth() (refresh func()) {
	defer b.sim.lock()()
	b.staleHealth = &healthData{at: b.sim.now(), sets: map[string][]checkedBackend{}}
	for name, s := range b.sets {
		b.staleHealth.sets[name] = b.check(s)
	}
	return func() {
		defer b.sim.lock()()
		b.staleHealth = nil
	}
}

func (b *Balancer) check(s *set) []checkedBackend {
	checked := make([]checkedBackend, len(s.backends))
	for i, backend := range s.backends {
		checked[i] = checkedBackend{backend.Name, b.healthOf(s, backend)}
	}
	return checked
}

func (b *Balancer) collected(s *set) ([]checkedBackend, time.Time) {
	if b.staleHealth != nil {
		return b.staleHealth.sets[s.name], b.staleHealth.at
	}
	return b.check(s), b.sim.now()
}

func (b *Balancer) getHealth(req *request) answer {
	s := b.sets[req.call.Set]
	if s == nil {
		return standardFailure(http.StatusNotFound)
	}
	checked, _ := b.collected(s)
	names := map[Health][]string{Warning: {}, Critical: {}, Unknown: {}}
	for _, backend := range checked {
		names[backend.health] = append(names[backend.health], backend.name)
	}
	body := setHealthBody{
		Status: Critical, Total: len(checked),
		Warning: names[Warning], Critical: names[Critical], Unknown: names[Unknown],
	}
	switch {
	case len(s.listeners) == 0 || 2*len(names[Unknown]) > body.Total:
		body.Status = Unknown
	case len(names[OK]) == body.Total:
		body.Status = OK
	case 2*len(names[OK]) >= body.Total:
		body.Status = Warning
	}
	return answer{status: http.StatusOK, body: body, etag: b.etag(s)}
}

// checkStatuses is what each of OCI's two checkers reports for a backend.
var checkStatuses = map[Health][2]string{
	OK:       {"OK", "OK"},
	Warning:  {"OK", "TIMED_OUT"},
	Critical: {"CONNECT_FAILED", "CONNECT_FAILED"},
	Unknown:  {"UNKNOWN", "UNKNOWN"},
}

func (b *Balancer) getChecks(req *request) answer {
	s, name := b.sets[req.call.Set], req.PathValue("backend")
	if s == nil || !slices.ContainsFunc(s.backends, func(b Backend) bool { return b.Name == name }) {
		return standardFailure(http.StatusNotFound)
	}
	checked, at := b.collected(s)
	body := backendHealthBody{Status: Unknown, Results: []checkBody{}}
	if i := slices.IndexFunc(checked, func(b checkedBackend) bool { return b.name == name }); i >= 0 {
		body.Status = checked[i].health
		for _, status := range checkStatuses[body.Status] {
			body.Results = append(body.Results, checkBody{status, at.UTC()})
		}
	}
	return answer{status: http.StatusOK, body: body}
}
