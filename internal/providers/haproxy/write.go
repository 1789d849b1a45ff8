package haproxy

import (
	"context"
	"slices"

	"github.com/lbreg/lbreg/provider"
)

const maxWeight = 256

// Write implements [provider.Balancer]. HAProxy has no transactions, so a write
// that fails may be partly done. One server's refusal stops no other addition or
// update, but nothing is removed unless they all succeeded.
func (b *Balancer) Write(ctx context.Context, w provider.Write) (provider.Receipt, error) {
	if err := validate(w); err != nil {
		return provider.Receipt{}, err
	}
	return provider.Receipt{}, b.use(ctx, []string{w.Set}, func(s *session) error {
		backends, err := s.readBackends(ctx, []string{w.Set})
		if err != nil {
			return err
		}
		if len(backends) == 0 {
			return failure(provider.NotFound, "HAProxy has no backend %.100q; check backendSetName", w.Set)
		}
		return newEditor(s, backends[0], b.options).write(ctx, w)
	})
}

func validate(w provider.Write) error {
	for _, b := range w.Add {
		// HAProxy takes an unspecified address or port to mean the client's own.
		plain := b.Address.IsValid() && !b.Address.IsUnspecified() && !b.Address.Is4In6() && b.Address.Zone() == ""
		if !plain || b.Port == 0 {
			return failure(provider.Refused, "%q with port %d is not a valid server address", b.Address, b.Port)
		}
	}
	for _, b := range slices.Concat(w.Add, w.Update) {
		if b.Weight < 0 || b.Weight > maxWeight {
			return failure(provider.Refused, "weight is %d; HAProxy takes 0 to %d", b.Weight, maxWeight)
		}
	}
	for _, b := range slices.Concat(w.Update, w.Remove) {
		if !validName.MatchString(b.Name) {
			return failure(provider.Refused, "%.100q is not a valid server name", b.Name)
		}
	}
	return nil
}

func (e *editor) write(ctx context.Context, w provider.Write) error {
	leaving := e.groupsNamed(w.Remove)
	e.expect(w.Add)
	// The planner counts on a removal to make room for an addition in the same write.
	freed := len(filter(leaving, func(s *server) bool { return s.kind == slot }))
	var waiting []provider.Backend
	for _, want := range sortedByAddress(w.Add) {
		if e.lacksSlot(want) && len(waiting) < freed {
			waiting = append(waiting, want)
		} else {
			e.add(want)
		}
	}
	for _, want := range w.Update {
		e.update(want)
	}
	if err := e.flush(ctx); err != nil {
		return err
	}

	for _, s := range leaving {
		e.takeOut(s, "shutdown sessions server "+e.id(s))
	}
	for _, want := range waiting {
		e.add(want)
	}
	e.closeFreeSlots()
	if err := e.flush(ctx); err != nil {
		return err
	}
	return e.delete(ctx, filter(leaving, func(s *server) bool { return s.kind == dynamicServer }))
}
