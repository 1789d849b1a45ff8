package reconcile

import "testing"

func TestAPanicInTheBackgroundReachesTheCaller(t *testing.T) {
	defer func() {
		if p := recover(); p != "broken" {
			t.Errorf("recovered %v", p)
		}
	}()
	started := make(chan struct{})
	await := inBackground(func() error { close(started); panic("broken") })
	<-started
	_ = await()
}
