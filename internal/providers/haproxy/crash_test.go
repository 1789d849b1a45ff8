package haproxy_test

import (
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
)

// writeUpTo lets only the first n lines of a write that change anything reach
// HAProxy, and reports whether that was all of them.
func (f *fixture) writeUpTo(n int, w provider.Write) bool {
	f.Helper()
	address := fakeSocket(f.T, func(line string) (replies string, more bool) {
		if line == "prompt" {
			return prompt, true
		}
		if !strings.HasPrefix(line, "show ") {
			if n--; n < 0 {
				return "", false
			}
		}
		for command := range strings.SplitSeq(line, ";") {
			reply, err := f.proxy.Command(f.Context(), command)
			if err != nil {
				f.Errorf("%s: %v", command, err)
			}
			replies += reply + "\n" + prompt
		}
		return replies, true
	})
	w.Set = web
	_, err := connect(f.T, haproxy.Config{Address: address, CheckInterval: oftenChecked}).Write(f.Context(), w)
	if err != nil && provider.CodeOf(err) != provider.Unavailable {
		f.Fatalf("a write that was cut short: got %v, want Unavailable", err)
	}
	return err == nil
}

// finish does what the planner would with a node that is wanted.
func (f *fixture) finish(n *node) {
	f.Helper()
	switch b := f.at(n); {
	case b.Standby || b.Drain:
		f.Fatalf("%+v looks like an operator's doing", b)
	case b.Name == "":
		f.join(n)
	case b.Incomplete:
		n.Name = b.Name
		f.update(n.Backend)
	}
	f.awaitHealth(provider.Healthy, n)
}

func TestWriteCutShortAtAnyLine(t *testing.T) {
	for kind, line := range map[string]func(*node) string{
		"dynamic server": func(*node) string { return "" },
		"slot":           func(*node) string { return haproxytest.Slots(2, "inter 200ms") },
		"file server":    func(n *node) string { return n.line("a", "check inter 200ms") },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked}, line(n))
			f.join(n)
			for lines := 0; !f.writeUpTo(lines, provider.Write{Remove: []provider.Backend{n.Backend}}); lines++ {
				f.finish(n)
				f.expectTraffic(n)
			}
			for lines := 0; !f.writeUpTo(lines, provider.Write{Add: []provider.Backend{n.Backend}}); lines++ {
				f.finish(n)
				f.expectTraffic(n)
				f.remove(n.Backend)
			}
			f.expectTraffic(n)
		})
	}
}
