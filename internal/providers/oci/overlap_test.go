package oci

import (
	"context"
	"errors"
	"testing"

	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func (f *fixture) awaitCalls(kind ocisim.Kind, n int) {
	f.Helper()
	check.Eventually(f, "the call", func() error {
		if f.cloud.Count(kind) < n {
			return errors.New("it has not arrived")
		}
		return nil
	})
}

// prefetch returns once OCI has answered.
func (f *fixture) prefetch(w provider.Write) {
	f.Helper()
	b := f.Balancer.(*balancer)
	b.Prefetch(f.Context(), w.Set, w.Token)
	_, err := b.prefetched.Load().await()
	check.NoError(f, err)
}

func TestHealthIsReadWhileTheBalancerIs(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		f.cloud.Add("web", unmanaged(1))
		f.wantHealth("at first", healthy)
		f.cloud.SetAddressHealth("10.0.0.1", ocisim.Critical)
		calls, lift := f.cloud.Count(ocisim.GetHealth), f.cloud.Hang(ocisim.GetBalancer)
		read := make(chan provider.State)
		go func() {
			state, _ := f.Read(f.Context(), []string{"web"})
			read <- state
		}()
		f.awaitCalls(ocisim.GetHealth, calls+1)
		lift()
		equal(f, "health", (<-read).Sets[0].Backends[0].Health, provider.Unhealthy)
		equal(f, "calls", f.cloud.Count(ocisim.GetHealth), calls+1)
	})
}

func TestAWriteUsesOnlyItsOwnPrefetch(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		w := f.adding(node(1))
		f.prefetch(w)
		f.apply(w)
		equal(f, "reads of the set", f.cloud.Count(ocisim.GetSet), 1)

		f.prefetch(f.adding(node(2))) // This write is withdrawn.
		f.cloud.Add("web", unmanaged(3))
		f.apply(f.adding(node(4)))
		f.wantEndpoints("10.0.0.1:80", "10.0.0.3:80", "10.0.0.4:80")
	})
}

func TestAChangeAfterThePrefetchIsNotOverwritten(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		w := f.adding(node(1))
		f.prefetch(w)
		f.cloud.Add("web", unmanaged(2))
		wantError(f, f.tryWrite(w), provider.Conflict)
		f.wantEndpoints("10.0.0.2:80")
	})
}

func TestAWriteGivesUpOnAPrefetchThatHangs(t *testing.T) {
	onBothAPIs(t, func(f *fixture) {
		w := f.adding(node(1))
		defer f.cloud.Hang(ocisim.GetSet)()
		f.Balancer.(Balancer).Prefetch(f.Context(), w.Set, w.Token)
		ctx, cancel := context.WithCancel(f.Context())
		cancel()
		_, err := f.Write(ctx, w)
		wantError(f, err, provider.Failed)
	})
}
