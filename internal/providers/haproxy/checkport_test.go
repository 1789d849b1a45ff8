package haproxy_test

import (
	"testing"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
)

func TestHealthIsCheckedAtTheCheckPort(t *testing.T) {
	t.Parallel()
	for _, lines := range [][]string{nil, {haproxytest.Slots(2, "inter 100ms")}} {
		n, closed := newNodes(t, 1)[0], unused(t).Port()
		f := newFixture(t, haproxy.Config{}, lines...)
		added := n.Backend
		added.CheckPort = closed
		f.add(added)
		f.awaitHealth(provider.Unhealthy, n)
		read := f.at(n)
		if read.CheckPort != closed {
			t.Errorf("%q: the check port reads as %d, want %d", lines, read.CheckPort, closed)
		}
		read.CheckPort = 0
		f.update(read)
		f.awaitHealth(provider.Healthy, n)
	}
}
