// Package providertest checks that a [provider.Balancer] keeps the interface's
// contract. Every provider runs it, against the real thing or a simulator.
package providertest

import (
	"net/netip"
	"testing"

	"github.com/lbreg/lbreg/provider"
)

// Fixture is a balancer that one test has to itself.
type Fixture struct {
	Balancer provider.Balancer
	// EmptySet names a set with no backends.
	EmptySet string
	// SharedSet names a set with at least one backend that someone else put
	// there. The more unusual its settings, the more the suite proves.
	SharedSet string
	// Targets are in neither set, and differ in address. The suite adds them,
	// so the balancer may send them health checks; they need not answer.
	Targets [3]netip.AddrPort
}

// Run checks each clause of the contract in a subtest, on a new Fixture.
func Run(t *testing.T, newFixture func(t *testing.T) Fixture) {
	t.Helper()
	for _, clause := range contract {
		t.Run(clause.name, func(t *testing.T) {
			s := &subject{T: t, Fixture: newFixture(t)}
			if len(s.read(s.SharedSet).Backends) == 0 {
				t.Fatal("the fixture's SharedSet has no backends")
			}
			clause.check(s)
		})
	}
}
