package parallel

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if p := recover(); p != "broken" {
			t.Errorf("recovered %v", p)
		}
	}()
	_ = Runner{}.All(func() error { return nil }, func() error { panic("broken") })
}

func TestCallsOverlapUpToTheWidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, failure := time.Now(), errors.New("failed")
		err := Runner{}.Each(Width+1, func(i int) error {
			<-time.After(time.Second)
			if i == 0 {
				return failure
			}
			return nil
		})
		if took := time.Since(start); took != 2*time.Second || !errors.Is(err, failure) {
			t.Errorf("it took %s, and returned %v", took, err)
		}
	})
}
