package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Garbage may take a quarter of the live heap, or minGarbage if that is more. Go's
// default doubles a heap that is mostly caches and JetStream's buffers, and a
// fixed quarter would have a small heap collected all the time.
const (
	minGCPercent = 25
	minGarbage   = 10 << 20
)

// PaceGC sets the garbage collector's pace after each collection, unless GOGC does.
func PaceGC() {
	if _, chosen := os.LookupEnv("GOGC"); chosen {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// It is garbage at once, so its cleanup follows the next collection. The pointer keeps it from sharing a slot.
	runtime.AddCleanup(new(*int), func(struct{}) { PaceGC() }, struct{}{})
}

func gcPercent(live uint64) int {
	const smallestHeap = 4 << 20 // the runtime's own
	return max(minGCPercent, int(100*minGarbage/max(live, smallestHeap)))
}
