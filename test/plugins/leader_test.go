package plugins_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lbreg/lbreg/plugin"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox"
)

type leadFunc func(context.Context) error

func (f leadFunc) Lead(ctx context.Context) error { return f(ctx) }

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}

func TestOneReplicaLeadsAtATime(t *testing.T) {
	t.Setenv("KUBECONFIG", sandbox.New(t, sandbox.Options{WithoutCRDs: true}).Kubeconfig)
	t.Setenv("LBREG_NATS_URL", natstest.New(t, "").ClientURL())
	t.Setenv("LBREG_NAMESPACE", "default")
	type replica struct {
		stop func()
		fail chan error
		done <-chan error
	}
	var leading atomic.Int32
	leaders := make(chan *replica, 2)
	for range 2 {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		p, r := must(plugin.Init("tidy")), &replica{stop: stop, fail: make(chan error)}
		r.done = must(p.StartAsync(must(ctx, p.Register(leadFunc(func(term context.Context) error {
			defer leading.Add(-1)
			if leading.Add(1) > 1 {
				t.Error("two replicas lead")
			}
			leaders <- r
			select {
			case err := <-r.fail:
				return err
			case <-term.Done():
				return term.Err()
			}
		})))))
	}

	first := receive(t, leaders)
	first.stop()
	if err := receive(t, first.done); err != nil {
		t.Errorf("the first leader stopped with %v", err)
	}
	second, broken := receive(t, leaders), errors.New("broken")
	second.fail <- broken
	if err := receive(t, second.done); !errors.Is(err, broken) {
		t.Errorf("the second leader stopped with %v, want its own error", err)
	}
}
