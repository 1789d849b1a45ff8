package history_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/traffic"
)

// await polls a command until it prints the pattern.
func (s source) await(t *testing.T, command, pattern string) {
	t.Helper()
	check.Eventually(t, fmt.Sprintf("lbreg %s to print %q", command, pattern), func() error {
		if r := s.run(t.Context(), strings.Fields(command)...); !regexp.MustCompile(pattern).MatchString(r.stdout) {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
}

func TestHAProxysHealthAndReloadsAreLogged(t *testing.T) {
	t.Parallel()
	haproxytest.Require(t)
	ctx := t.Context()
	r, err := rig.New(ctx, sandbox.New(t, sandbox.Options{}))
	check.NoError(t, err)
	defer r.Close()
	lbreg, err := r.Run()
	check.NoError(t, err)
	defer lbreg.Kill()
	// Without slots, a reload loses every server.
	site, err := traffic.NewSite(ctx, r, traffic.Options{Lines: func(*traffic.Site) []string { return nil }})
	check.NoError(t, err)
	defer site.Close()
	check.NoError(t, site.Join(ctx, "node-1", "node-2"))
	live := source("--nats=" + r.NATSURL())

	site.PowerOff("node-1")
	live.await(t, "why node-1", `health .* is unhealthy \(.+\)`)
	check.NoError(t, site.PowerOn("node-1"))
	live.await(t, "why node-1", `(?s)is unhealthy.*is healthy`)

	check.NoError(t, site.Proxy.Reload(ctx))
	live.await(t, "why node-2", `(?s)is in set.*reload .* reloaded or restarted`)
	live.expect(t, 0, "timeline -o -", `<i class="reload" style`, `<i class="unhealthy" style`)
	events := live.expect(t, 0, "events")
	lacks(t, events, "Drift")
	if reloads := strings.Count(events, "balancer.reloaded"); reloads != 1 {
		t.Errorf("one reload was logged %d times:\n%s", reloads, events)
	}
}
