package bridge

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lbreg/lbreg/internal/snapshot"
)

func TestACacheIsCurrentOnlyOnceItCanHaveCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := &informer{}
		i.heard.Store(&time.Time{})
		after := func(d time.Duration) time.Duration {
			<-time.After(d)
			synctest.Wait()
			i.hear()
			return time.Since(i.currentAt())
		}
		for _, step := range []struct{ gap, wantAge time.Duration }{
			{0, 0}, {watchTime, 0}, {snapshot.MaxAge, snapshot.MaxAge},
			{time.Second, snapshot.MaxAge + time.Second}, {catchUpTime, 0},
		} {
			if age := after(step.gap); age != step.wantAge {
				t.Fatalf("a proof after %s leaves it %s old, want %s", step.gap, age, step.wantAge)
			}
		}
	})
}
