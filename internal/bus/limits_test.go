package bus_test

import (
	"testing"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestAnExternalServerMayLimitItsStreams(t *testing.T) {
	t.Parallel()
	account := func(limits string) string {
		return `accounts { A { jetstream: ` + limits + `, users: [{user: lbreg, password: secret}] } }`
	}
	for name, config := range map[string]string{
		"no memory, as in NATS's Helm chart": "jetstream { max_memory_store: 0 }\n" + account("true"),
		"a size is required":                 account("{max_bytes_required: true}"),
		"both":                               account("{max_bytes_required: true, max_memory: 0, max_file: 1GB}"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := natstest.New(t, config).ClientURL()
			b := natstest.Bus(t, url, as("lbreg").NatsOptions(url)...)
			// The second is a bridge that finds the streams of the first.
			for range 2 {
				_, err := natstest.Ensure(t, b.NewKeeper(bus.Storage{Replicas: 1, MaxBytes: 512 << 20}))
				check.NoError(t, err)
				check.NoError(t, b.NewSnapshotWriter().Write(t.Context(), cluster(1, 300)))
				check.NoError(t, b.NewCheckpointWriter().Write(t.Context(), cluster(1, 300)))
				must(b.Lease(t.Context(), "web"))()
			}
		})
	}
}
