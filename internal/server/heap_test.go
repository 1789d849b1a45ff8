package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestThePaceFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	check.NoError(t, os.Unsetenv("GOGC"))
	await := func(what string, holds func(percent uint64) bool) {
		check.Eventually(t, what, func() error {
			runtime.GC()
			pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			if metrics.Read(pace); !holds(pace[0].Value.Uint64()) {
				return fmt.Errorf("GOGC is %d", pace[0].Value.Uint64())
			}
			return nil
		})
	}
	PaceGC()
	cache := make([]byte, 64<<20)
	await("a large heap to get a quarter", func(percent uint64) bool { return percent == minGCPercent })
	runtime.KeepAlive(cache)
	await("a small one to get more", func(percent uint64) bool { return percent > 2*minGCPercent })
}
