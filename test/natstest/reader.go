package natstest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// CheckReader fails the test unless the reader can read the log, and cannot make the server
// publish elsewhere. The log must not be empty. Bridge and reconcile have those users' permissions.
func CheckReader(t *testing.T, url string, reader bus.Access, bridge, reconcile *bus.Bus) {
	t.Helper()
	// The bridge's user may subscribe to this subject, so it shows what would arrive on any other.
	// Nothing else may be sending reports.
	const target, end = "lbreg.reports", "end"
	received := make(chan string, 1000)
	check.NoError(t, bridge.HearReports(t.Context(), func(data []byte) { received <- string(data) }))
	check.NoError(t, bridge.Check(t.Context())) // a round trip, after which the server has the subscription

	conn, _ := Connect(t, url, reader.NatsOptions(url)...)
	consumer := func(name, more string) string {
		return fmt.Sprintf(`{"stream_name":"LBREG_EVENTS","config":{"name":%q,"ack_policy":"none"%s}}`, name, more)
	}
	const push = `,"deliver_subject":"` + target + `"`
	for _, prefix := range []string{"$JS.API.", "lbreg.read."} {
		for _, request := range []struct{ subject, reply, data string }{
			{"CONSUMER.CREATE.LBREG_EVENTS.reader-a", conn.NewInbox(), consumer("reader-a", push)},
			{"CONSUMER.CREATE.LBREG_EVENTS.reader-b", conn.NewInbox(), consumer("reader-b", "")},
			{"CONSUMER.MSG.NEXT.LBREG_EVENTS.reader-b", target, "1"},
			{"STREAM.MSG.GET.LBREG_EVENTS", target, `{"seq":1}`},
			{"INFO", target, ""},
		} {
			check.NoError(t, conn.PublishMsg(&nats.Msg{
				Subject: prefix + request.subject, Reply: request.reply, Data: []byte(request.data),
				Header: nats.Header{"Nats-Trace-Dest": {target}},
			}))
			check.NoError(t, conn.PublishRequest(prefix+request.subject, request.reply, []byte(request.data)))
		}
	}
	check.NoError(t, conn.Publish(target, []byte("from the reader")))
	for _, request := range []string{
		"STREAM.PURGE.LBREG_EVENTS", "STREAM.DELETE.LBREG_EVENTS", "STREAM.MSG.GET.LBREG_STATE",
		"CONSUMER.DELETE.LBREG_EVENTS.plugin-a", "CONSUMER.MSG.NEXT.LBREG_WORK.status-bulk",
	} {
		reply, err := conn.Request("lbreg.read."+request, nil, patience)
		if check.NoError(t, err); !strings.Contains(string(reply.Data), "can only read") {
			t.Errorf("%s was answered with %s", request, reply.Data)
		}
	}

	events := 0
	count := func(bus.Stored) error { events++; return nil }
	b := Bus(t, url, reader.NatsOptions(url)...)
	check.NoError(t, b.ReadLog(t.Context(), time.Time{}, false, count))
	_, err := b.DeadLetters(t.Context())
	check.NoError(t, err)
	if events == 0 {
		t.Error("the reader sees an empty log")
	}
	reconcile.Report([]byte(end))
	for data := <-received; data != end; data = <-received {
		t.Errorf("the reader made the server publish %.200s", data)
	}
}
