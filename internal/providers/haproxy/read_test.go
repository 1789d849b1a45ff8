package haproxy_test

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/haproxytest"
)

func TestServersFromTheConfigurationFile(t *testing.T) {
	t.Parallel()
	n := newNodes(t, 7)
	n[1].sick.Store(true)
	f := newFixture(t, haproxy.Config{},
		n[0].line("good", "check inter 200ms weight 9"),
		n[1].line("sick", "check inter 200ms"),
		n[2].line("follower", "track sick"),
		n[3].line("spare", "backup"),
		n[4].line("off", "disabled"),
		n[5].line("revived", "disabled"),
		n[6].line("lbreg-lookalike", "disabled"),
		"server unresolved node.invalid:80 init-addr none",
		"server local unix@app.sock")
	f.operate("enable server web/revived")
	f.awaitHealth(provider.Healthy, n[0])
	f.awaitHealth(provider.Unhealthy, n[1])

	want := append(backendsOf(n),
		provider.Backend{Name: "unresolved", Port: 80, Weight: 1}, provider.Backend{Name: "local", Weight: 1})
	want[0].Weight, want[0].Health = 9, provider.Healthy
	want[1].Health, want[1].HealthDetail = provider.Unhealthy, "Layer7 wrong status 503"
	want[2].Health, want[2].HealthDetail = provider.Unhealthy, "its agent, or the server that it tracks, is down"
	want[3].Standby = true
	for _, i := range []int{4, 6, 7} {
		want[i].Standby, want[i].Offline = true, true
	}
	ignored := cmpopts.IgnoreFields(provider.Backend{}, "Connections")
	if diff := cmp.Diff(want, f.set().Backends, cmpopts.EquateComparable(netip.Addr{}), ignored); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestServerThatIsUpButUncheckedIsNotHealthy(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{CheckInterval: neverChecked}), newNode(t)
	f.join(n)
	f.expectStatuses("UP")
	if got := f.at(n).Health; got != provider.HealthUnknown {
		t.Errorf("health is %q", got)
	}
}

func TestFrontendWithTheBackendsName(t *testing.T) {
	t.Parallel()
	proxy := haproxytest.New(t, haproxytest.Options{
		Sections: fmt.Sprintf("frontend web\n  bind %s\nbackend web\n  server static %s", unused(t), unused(t)),
	})
	f := &fixture{T: t, balancer: connect(t, haproxy.Config{Address: proxy.Address})}
	if got := f.set().Backends; len(got) != 1 {
		t.Errorf("got %+v, want the one server", got)
	}
}

func TestStartedChangesOnlyWithAReload(t *testing.T) {
	t.Parallel()
	f := newFixture(t, haproxy.Config{})
	elsewhere := &fixture{T: t, balancer: connect(t, haproxy.Config{Address: f.proxy.Address})}
	first := f.read().Started
	if again, other := f.read().Started, elsewhere.read().Started; !again.Equal(first) || !other.Equal(first) {
		t.Errorf("one worker started at %s, %s and %s", first, again, other)
	}
	f.reload()
	if next := f.read().Started; !next.After(first) {
		t.Errorf("the first worker started at %s, and the next at %s", first, next)
	}
}

func TestConnectionsAreUnknownWhereClientsMayBeSticky(t *testing.T) {
	t.Parallel()
	const table = "stick-table type ip size 100 "
	for name, c := range map[string]struct {
		lines  string
		sticky bool
	}{
		"cookie":                  {"cookie SERVER insert", true},
		"stick rule":              {table + "\nstick on src", true},
		"another backend's table": {"stick on src table other\nbackend other\n" + table, true},
		"table of request rates":  {table + "store http_req_rate(10s)", false},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			f := newFixture(t, haproxy.Config{}, n.line("a", ""), c.lines)
			if got := f.at(n).Connections; (got == nil) != c.sticky {
				t.Errorf("connections are %v", got)
			}
		})
	}
}

func TestSocketBelowAdminLevelOnlyReads(t *testing.T) {
	t.Parallel()
	socket, n := filepath.Join(shortTempDir(t), "operator.sock"), newNode(t)
	proxy := haproxytest.New(t, haproxytest.Options{
		Backends: []haproxytest.Backend{{Name: web, Lines: []string{n.line("static", "")}}},
		Sections: "global\n  stats socket " + socket,
	})
	f := &fixture{T: t, proxy: proxy, balancer: connect(t, haproxy.Config{Address: "unix://" + socket})}
	if why := f.set().CannotWrite; !strings.Contains(why, "level admin") {
		t.Errorf("CannotWrite is %q", why)
	}
	for _, w := range []provider.Write{
		{Add: []provider.Backend{backendAt(unused(t))}},
		{Update: []provider.Backend{{Name: "static", Weight: 1, Drain: true}}},
		{Remove: f.set().Backends},
	} {
		expectFailure(t, f.write(w), provider.Misconfigured, "level admin")
	}
	f.expectTraffic(n)
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	const empties, unknown = "ReloadEmptiesBackend", "ServerSettingsUnknown"
	static := fmt.Sprint("server a ", unused(t))
	for name, c := range map[string]struct {
		line, options string
		want          []string
	}{
		"nothing in the file":      {want: []string{empties}},
		"only a backup":            {line: static + " backup", want: []string{empties}},
		"slots":                    {line: haproxytest.Slots(2, "")},
		"slots with an IP address": {line: "server-template lbreg 2 0.0.0.0:80 disabled", want: []string{empties}},
		"file server":              {line: static, want: []string{unknown}},
		"file server and options":  {line: static, options: "check"},
	} {
		t.Run(name, func(t *testing.T) {
			newFixture(t, haproxy.Config{ServerOptions: c.options}, c.line).expectWarnings(c.want...)
		})
	}
}

const prompt = "\n> "

// cannedReplies are a later version's, with the columns in another order than any HAProxy's.
func cannedReplies() map[string]string {
	return map[string]string{
		"prompt":         "",
		"show cli level": "admin\n",
		"show table":     "",
		"show info": "Name: HAProxy\nVersion: 3.2.1\nPid: 7\nUptime_sec: 60.5\n" +
			"Start_time_sec: 1000.25\nStopping: 0\n",
		"show servers state": "1\n# srv_name be_id srv_id srv_addr srv_port srv_uweight srv_iweight srv_op_state " +
			"srv_admin_state srv_check_state srv_check_status srv_check_health srv_agent_state srv_fqdn srv_use_ssl " +
			"srv_check_addr srv_check_port srv_agent_addr srv_agent_port\n" +
			"a 3 1 127.0.0.2 80 1 1 2 0 7 6 4 0 - 0 - 0 - 0\n",
		"show servers conn": "# bkname/svname idle_lim purge_delay\nweb/a -1 5000\n",
		"show stat": "# svname,pxname,type,scur,qcur,bck,check_status,check_desc,check_code,check_rise,check_fall," +
			"cookie,slim,qlimit,algo,\n" +
			"a,web,2,2,3,0,* L4OK,,,2,3,a,,,,\nBACKEND,web,1,2,3,0,,,,,,,,,roundrobin,\n",
	}
}

// canned answers each command that starts with a key of replies. It hangs up on any other.
func canned(t *testing.T, replies map[string]string) *fixture {
	address := fakeSocket(t, func(line string) (answer string, more bool) {
		for command := range strings.SplitSeq(line, ";") {
			for start, reply := range replies {
				if strings.HasPrefix(command, start) {
					answer += reply + prompt
				}
			}
		}
		return answer, answer != ""
	})
	return &fixture{T: t, balancer: connect(t, haproxy.Config{Address: address})}
}

func TestQueuedConnectionsCountAndARunningCheckKeepsItsResult(t *testing.T) {
	if b := canned(t, cannedReplies()).set().Backends[0]; *b.Connections != 5 || b.Health != provider.Healthy {
		t.Errorf("got %d connections and health %q", *b.Connections, b.Health)
	}
}

func TestStartedIsByOurClock(t *testing.T) {
	// HAProxy's clock says 1970, and that it has run for a minute.
	if ago := time.Since(canned(t, cannedReplies()).read().Started).Round(time.Minute); ago != time.Minute {
		t.Errorf("it started %s ago", ago)
	}
}

func TestDamagedReplyIsNeverASmallerSet(t *testing.T) {
	for _, c := range []struct{ command, old, damaged string }{
		{"show info", "Start_time_sec", "Other"},
		{"show servers state", "1\n#", "2\n#"},
		{"show servers state", "srv_addr", "other"},
		{"show servers state", " 7 6", " 7 x"},
		{"show servers state", " - 0 - 0\n", "\n"},
		{"show stat", "a,web", "a,other"},
		{"show stat", "# svname", "No such proxy.\n"},
	} {
		replies := cannedReplies()
		replies[c.command] = strings.Replace(replies[c.command], c.old, c.damaged, 1)
		if state, err := canned(t, replies).balancer.Read(t.Context(), []string{web}); err == nil {
			t.Errorf("%+v gave %+v", c, state)
		}
	}

	// A reply that is cut off after a row has no prompt.
	replies := cannedReplies()
	address := fakeSocket(t, func(line string) (string, bool) {
		if strings.HasPrefix(line, "show servers state") {
			return replies["show servers state"], false
		}
		return replies[strings.TrimSuffix(line, " float")] + prompt, true
	})
	_, err := connect(t, haproxy.Config{Address: address}).Read(t.Context(), []string{web})
	expectFailure(t, err, provider.Unavailable, "without a whole reply")
}

func TestRepliesOfOtherVersions(t *testing.T) {
	for _, c := range []struct {
		reply  string
		code   provider.Code
		advice string
	}{
		{"Backend does not support dynamic servers.\n", provider.Refused, "balance roundrobin"},
		{"This command is restricted to experimental mode only.\n", provider.Misconfigured, "2.6 or later"},
		{"Unknown command: 'add', but maybe one of the following ones\n  add acl\n",
			provider.Misconfigured, "2.6 or later"},
		{"[3]: Permission denied\n", provider.Misconfigured, "level admin"},
		{"Something new.\nMore.\n", provider.Refused, "Something new."},
		{"", provider.Refused, "add server"},
	} {
		replies := cannedReplies()
		replies["add server"], replies["show stat"] = c.reply,
			strings.Replace(replies["show stat"], "roundrobin", "uri", 1)
		err := canned(t, replies).write(provider.Write{Add: []provider.Backend{backendAt(unused(t))}})
		expectFailure(t, err, c.code, c.advice)
	}
}

func TestReadOfAMissingBackendNamesThoseThatExist(t *testing.T) {
	t.Parallel()
	f := newFixture(t, haproxy.Config{})
	state, err := f.balancer.Read(t.Context(), []string{"wbe"})
	if err != nil || !slices.Equal(state.Existing, []string{"web"}) {
		t.Errorf("got %q, %v", state.Existing, err)
	}
}
