package ocisim

import "slices"

// Health is the verdict of a balancer's check on a backend.
type Health string

// The verdicts. A backend is OK until a test says otherwise.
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
	if !s.listened {
		return Unknown
	}
	for _, rule := range slices.Backward(b.health) {
		if rule.matches(backend) {
			return rule.health
		}
	}
	return OK
}

func (b *Balancer) setHealthBody(s *set) setHealthBody {
	names := map[Health][]string{Warning: {}, Critical: {}, Unknown: {}}
	for _, backend := range s.backends {
		h := b.healthOf(s, backend)
		names[h] = append(names[h], backend.Name)
	}
	total, status := len(s.backends), Critical
	switch {
	case !s.listened || 2*len(names[Unknown]) > total:
		status = Unknown
	case len(names[OK]) == total:
		status = OK
	case 2*len(names[OK]) >= total:
		status = Warning
	}
	return setHealthBody{Status: status, Total: total, Warning: names[Warning], Critical: names[Critical], Unknown: names[Unknown]}
}
