package bus_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func logged(t *testing.T, b *bus.Bus) (events []event.Event) {
	t.Helper()
	check.NoError(t, b.ReadLog(t.Context(), time.Time{}, false, func(stored bus.Stored) error {
		events = append(events, must(bus.Decode(stored.Data)))
		return nil
	}))
	return events
}

func about(eventType, subject, data string) event.Event {
	return event.New(event.NewID(), "test", eventType, subject, time.Now(), data)
}

func TestMessagesTooLargeForNATSBlockNoOthers(t *testing.T) {
	r, huge := newRig(t), strings.Repeat("x", 1<<20)
	check.NoError(t, r.bus.Log(t.Context(), about(event.NodeAdded, "huge", huge), about(event.NodeAdded, "next", "")))
	events := logged(t, r.bus)
	if len(events) != 2 || events[1].Subject() != "next" {
		t.Fatalf("the log has %v", events)
	}
	if gap := must(event.DataOf[event.Gap](events[0])); !strings.Contains(gap.Reason, `"huge"`) || gap.From.IsZero() {
		t.Errorf("got %+v, want a gap that names the object", gap)
	}

	next := about(bus.WakeNode, "next", "")
	check.NoError(t, r.bus.Wake(t.Context(),
		bus.Wake{Queue: queue, Event: about(bus.WakeNode, "huge", huge)}, bus.Wake{Queue: queue, Event: next}))
	r.consume().expect(next)
}

func TestLogFailsFastAndTellsTheBridge(t *testing.T) {
	r, missed := newRig(t), make(chan time.Time, 10)
	check.NoError(t, r.bus.WatchUnlogged(t.Context(), func(since time.Time) { missed <- since }))
	// A stream with a write error takes messages and never answers.
	check.NoError(t, r.js.DeleteStream(t.Context(), bus.EventStream))
	silent := must(r.js.Conn().SubscribeSync("lbreg.events.>"))
	check.NoError(t, r.js.Conn().Flush())

	log := func() error { return r.bus.Log(t.Context(), about(event.WriteDecided, "web", "")) }
	began := time.Now()
	for range 10 {
		if log() == nil {
			t.Fatal("it was logged")
		}
	}
	if time.Since(began) >= 10*bus.HistoryWait {
		t.Error("every call waited")
	}
	if since := <-missed; since.Before(began) {
		t.Errorf("the gap starts at %s, before the first call", since)
	}
	check.NoError(t, silent.Unsubscribe())
	r.ensure(bus.Loss{Work: true, History: true})
	check.Eventually(t, "the log to work again", log)
}

func TestHistoryShrinksToFitAnExternalServer(t *testing.T) {
	t.Parallel()
	url := natstest.New(t, "jetstream { max_file_store: 100MB }").ClientURL()
	b := natstest.Bus(t, url)
	keeper := b.NewKeeper(bus.Storage{Replicas: 1, MaxBytes: 512 << 20})
	for range 2 {
		must(natstest.Ensure(t, keeper))
	}
	check.NoError(t, b.Log(t.Context(), about(event.NodeAdded, "a", "")))
	_, js := natstest.Connect(t, url)
	if got := must(js.Stream(t.Context(), bus.EventStream)).CachedInfo().Config.MaxBytes; got != 16<<20 {
		t.Errorf("the log may take %d bytes, want a quarter of 64 MiB", got)
	}
}

func TestStreamsOnDiskMoveToMemoryAndTheLogStays(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		want   jetstream.StorageType
	}{
		"the user may delete streams": {"", jetstream.MemoryStorage},
		"it may not": {`no_auth_user: u
			authorization { users: [
				{user: u, password: p, permissions: {publish: {deny: "$JS.API.STREAM.DELETE.*"}}}
			] }`,
			jetstream.FileStorage},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := natstest.New(t, c.config).ClientURL()
			b := natstest.Bus(t, url)
			_, js := natstest.Connect(t, url)
			for _, released := range []jetstream.StreamConfig{
				{Name: bus.EventStream, Subjects: []string{"lbreg.events.>"}},
				{Name: bus.StateStream, Subjects: []string{"lbreg.state.>"}, MaxMsgsPerSubject: 4},
				{Name: bus.WorkStream, Subjects: []string{"lbreg.work.>"}, Retention: jetstream.WorkQueuePolicy},
			} {
				must(js.CreateStream(t.Context(), released))
			}
			check.NoError(t, b.Log(t.Context(), about(event.NodeAdded, "a", "")))

			must(natstest.Ensure(t, b.NewKeeper(bus.Storage{Replicas: 1})))
			for _, name := range []string{bus.StateStream, bus.WorkStream} {
				if got := must(js.Stream(t.Context(), name)).CachedInfo().Config.Storage; got != c.want {
					t.Errorf("%s has the storage %s, want %s", name, got, c.want)
				}
			}
			if len(logged(t, b)) != 1 {
				t.Error("the log was lost")
			}
		})
	}
}
