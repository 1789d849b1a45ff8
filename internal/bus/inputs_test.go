package bus_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestWritersThatStartTogetherSendTheSnapshotOnce(t *testing.T) {
	const writers, shards = 10, 70
	b := newRig(t).bus
	var sent atomic.Int32
	part := func(hash string) bus.Part {
		return bus.Part{Hash: hash, Encode: func() ([]byte, error) { sent.Add(1); return []byte("{}"), nil }}
	}
	check.NoError(t, parallel.Runner{}.Each(writers, func(i int) error {
		parts := []bus.Part{part(fmt.Sprint("own", i))}
		for shard := range shards {
			parts = append(parts, part(fmt.Sprint("shard", shard)))
		}
		return b.StoreInput(t.Context(), fmt.Sprint("writer", i), parts)
	}))
	if got := sent.Load(); got != writers+shards {
		t.Errorf("%d parts were sent, want %d", got, writers+shards)
	}
	for i := range writers {
		_, err := b.InputPart(t.Context(), fmt.Sprint("own", i))
		check.NoError(t, err)
	}
}
