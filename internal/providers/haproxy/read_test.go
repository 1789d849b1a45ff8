package haproxy_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
)

func TestServersFromTheConfigurationFile(t *testing.T) {
	n, dead := newNode(t), unused(t)
	live := netip.AddrPortFrom(n.Address, n.Port)
	f := newFixture(t, haproxy.Config{},
		fmt.Sprintf("server good %s check inter 200ms weight 9", live),
		fmt.Sprintf("server dead %s check inter 200ms", dead),
		fmt.Sprintf("server follower %s track dead", dead),
		fmt.Sprintf("server spare %s backup", live),
		fmt.Sprintf("server off %s disabled", live),
		fmt.Sprintf("server revived %s disabled", live),
		fmt.Sprintf("server lbreg-lookalike %s disabled", live),
		"server unresolved node.invalid:80 init-addr none",
		"server local unix@app.sock")
	f.operate("enable server web/revived")
	f.awaitHealth("good", provider.Healthy)
	f.awaitHealth("dead", provider.Unhealthy)

	want := []provider.Backend{
		{Name: "good", Address: n.Address, Port: n.Port, Weight: 9, Health: provider.Healthy},
		{Name: "dead", Address: dead.Addr(), Port: dead.Port(), Weight: 1, Health: provider.Unhealthy},
		{Name: "follower", Address: dead.Addr(), Port: dead.Port(), Weight: 1, Health: provider.Unhealthy},
		{Name: "spare", Address: n.Address, Port: n.Port, Weight: 1, Standby: true},
		{Name: "off", Address: n.Address, Port: n.Port, Weight: 1, Standby: true, Offline: true},
		{Name: "revived", Address: n.Address, Port: n.Port, Weight: 1},
		{Name: "lbreg-lookalike", Address: n.Address, Port: n.Port, Weight: 1, Standby: true, Offline: true},
		{Name: "unresolved", Port: 80, Weight: 1, Standby: true, Offline: true},
		{Name: "local", Weight: 1},
	}
	if diff := cmp.Diff(want, f.backends(), cmpopts.EquateComparable(netip.Addr{}), cmpopts.IgnoreFields(provider.Backend{}, "Connections")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestServerThatIsUpButUncheckedIsNotHealthy(t *testing.T) {
	f, n := newFixture(t, haproxy.Config{CheckInterval: neverChecked}), newNode(t)
	f.add(n.Backend)
	f.expectStatuses("UP")
	if got := f.backend(n.Name).Health; got != provider.HealthUnknown {
		t.Errorf("health is %q", got)
	}
}

func TestFrontendWithTheBackendsName(t *testing.T) {
	proxy := haproxytest.New(t, haproxytest.Options{
		Sections: fmt.Sprintf("frontend web\n  bind %s\nbackend web\n  server static %s", unused(t), unused(t)),
	})
	f := &fixture{T: t, balancer: connect(t, haproxy.Config{Address: proxy.Address})}
	if got := f.backends(); len(got) != 1 {
		t.Errorf("got %+v, want the one server", got)
	}
}

// The columns that are read, in another order than any HAProxy's.
const (
	stateReply = "1\n# srv_name be_id srv_addr srv_port srv_uweight srv_op_state srv_admin_state srv_check_state srv_check_status\n" +
		"a 3 127.0.0.2 80 1 2 0 6 6\n\n"
	statReply = "# svname,pxname,scur,qcur,bck,check_status,\na,web,2,3,0,* L4OK,\n\n"
)

func cannedSocket(t *testing.T, state, stat, other string) provider.Balancer {
	return connect(t, haproxy.Config{Address: fakeSocket(t, func(command string) string {
		switch {
		case strings.HasPrefix(command, "show servers state"):
			return state
		case strings.HasPrefix(command, "show stat"):
			return stat
		default:
			return other
		}
	})})
}

func TestQueuedConnectionsCountAndARunningCheckKeepsItsVerdict(t *testing.T) {
	f := &fixture{T: t, balancer: cannedSocket(t, stateReply, statReply, "")}
	if b := f.backend("a"); *b.Connections != 5 || b.Health != provider.Healthy {
		t.Errorf("got %d connections and health %q", *b.Connections, b.Health)
	}
}

func TestDamagedReplyIsNeverASmallerSet(t *testing.T) {
	replies := [][2]string{
		{"HTTP/1.1 400 Bad request\r\n\r\n", statReply},
		{"2" + stateReply[1:], statReply},
		{"1\n\n\n", statReply},
		{strings.Replace(stateReply, "srv_addr", "other", 1), statReply},
		{strings.Replace(stateReply, " 6 6", " 6 x", 1), statReply},
		{stateReply, strings.Replace(statReply, "a,web", "a,other", 1)},
		{stateReply, "No such proxy.\n\n"},
	}
	for n := range len(stateReply) {
		replies = append(replies, [2]string{stateReply[:n], statReply})
	}
	for n := range len(statReply) {
		replies = append(replies, [2]string{stateReply, statReply[:n]})
	}
	for _, r := range replies {
		if state, err := cannedSocket(t, r[0], r[1], "").Read(t.Context(), []string{web}); err == nil {
			t.Errorf("replies %q gave %+v", r, state)
		}
	}
}

func TestRepliesOfOtherVersions(t *testing.T) {
	for _, c := range []struct {
		reply  string
		code   provider.Code
		advice string
	}{
		{"Backend does not support dynamic servers.\n\n", provider.Misconfigured, "balance roundrobin"},
		{"This command is restricted to experimental mode only.\n\n", provider.Misconfigured, "2.6 or later"},
		{"Unknown command: 'add', but maybe one of the following ones is a better match:\n  add acl\n\n", provider.Misconfigured, "2.6 or later"},
		{"[3]: Permission denied\n\n", provider.Misconfigured, "level admin"},
		{"Something new.\nMore.\n", provider.Failed, "Something new."},
		{"\n", provider.Failed, "add server"},
	} {
		f := &fixture{T: t, balancer: cannedSocket(t, stateReply, statReply, c.reply)}
		expectFailure(t, f.write(provider.Write{Add: []provider.Backend{backendAt(unused(t))}}), c.code, c.advice)
	}
}
