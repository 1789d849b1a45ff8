package haproxy_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// expectAllShare checks that each node answers some of many different requests.
func (f *fixture) expectAllShare(nodes []*node) {
	f.Helper()
	answered := map[string]bool{}
	for i := 0; i < 600 && len(answered) < len(nodes); i++ {
		address, err := f.get(fmt.Sprint("/", i))
		check.NoError(f.T, err)
		answered[address] = true
	}
	if len(answered) != len(nodes) {
		f.Errorf("only %v got requests, of %v", answered, nodes)
	}
}

func TestAllServersShareAHashRing(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"balance random", "balance uri\nhash-type consistent"} {
		f, nodes := newFixture(t, haproxy.Config{CheckInterval: neverChecked}, algorithm), newNodes(t, 6)
		f.join(nodes...)
		f.expectAllShare(nodes)
	}
}

func TestInstancesHashAlikeWhateverTheOrderOfAdding(t *testing.T) {
	t.Parallel()
	const algorithm = "balance uri\nhash-type consistent"
	config, nodes := haproxy.Config{CheckInterval: neverChecked}, newNodes(t, 4)
	east, west := newFixture(t, config, algorithm), newFixture(t, config, algorithm)
	for i, n := range nodes {
		n.Health = provider.Healthy
		east.join(nodes[i])
	}
	for _, n := range slices.Backward(nodes) {
		west.join(n)
	}
	for i := range 40 {
		path := fmt.Sprint("/", i)
		a, err := east.get(path)
		check.NoError(t, err)
		if b, err := west.get(path); err != nil || a != b {
			t.Fatalf("%s went to %s and to %s (%v)", path, a, b, err)
		}
	}
}

func TestNameShowsTheNode(t *testing.T) {
	t.Parallel()
	f, named, hostile := newFixture(t, haproxy.Config{}), newNode(t), newNode(t)
	named.Node, hostile.Node = "worker-1.example.com", "x;disable frontend web-in"
	f.join(named, hostile)
	if named.Name != "lbreg-worker-1.example.com_"+named.String() || hostile.Name != "lbreg-"+hostile.String() {
		t.Errorf("got names %q and %q", named.Name, hostile.Name)
	}
	f.remove(named.Backend, hostile.Backend)
	f.expectStatuses()
}

func TestServerOfAnEarlierReleaseIsRecognised(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{}), newNode(t)
	_, err := f.proxy.Command(t.Context(),
		fmt.Sprintf("add server web/lbreg-%s %[1]s check; enable server web/lbreg-%[1]s; enable health web/lbreg-%[1]s",
			n))
	check.NoError(t, err)
	n.Node = "worker-1"
	f.join(n)
	f.expectStatuses("UP")
	f.remove(n.Backend)
	f.expectStatuses()
}

func TestReaddressedServerIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	f, n := newFixture(t, haproxy.Config{CheckInterval: neverChecked}), newNode(t)
	f.join(n)
	f.operate("set server web/%s addr 127.0.0.2", n.Name)
	expectFailure(t, f.write(provider.Write{Add: []provider.Backend{n.Backend}}), provider.Refused,
		"restore its address")
}

// columns returns some of a server's fields, from a table that has its name in the given column.
func (f *fixture) columns(command, separator, nameColumn, name string, columns ...string) (values []string) {
	f.Helper()
	reply, err := f.proxy.Command(f.Context(), command)
	check.NoError(f.T, err)
	_, table, _ := strings.Cut(reply, "# ")
	lines := strings.Split(table, "\n")
	header := strings.Split(lines[0], separator)
	for _, line := range lines[1:] {
		if row := strings.Split(line, separator); row[slices.Index(header, nameColumn)] == name {
			for _, column := range columns {
				values = append(values, row[slices.Index(header, column)])
			}
		}
	}
	return values
}

func TestNewServerGetsTheReadableSettingsOfTheFilesServers(t *testing.T) {
	t.Parallel()
	n, healthPort, agent := newNodes(t, 3), newNode(t).Port, unused(t).Port()
	f := newFixture(t, haproxy.Config{CheckInterval: oftenChecked, ServerOptions: "maxqueue 9"},
		fmt.Sprintf("default-server check port %d rise 1 fall 5 weight 100 maxconn 7 maxqueue 8 "+
			"pool-max-conn 3 pool-purge-delay 2s agent-check agent-port %d", healthPort, agent),
		n[0].line("a", ""), n[1].line("b", ""))
	if got := f.set().DefaultWeight; got != 100 {
		t.Errorf("the default weight is %d", got)
	}

	// Only a check of the other port can pass.
	n[2].sick.Store(true)
	f.join(n[2])
	f.awaitHealth(provider.Healthy, n[2])
	got := slices.Concat(
		f.columns("show stat web 4 -1", ",", "svname", n[2].Name, "check_rise", "check_fall", "slim", "qlimit"),
		f.columns("show servers conn web", " ", "bkname/svname", "web/"+n[2].Name, "idle_lim", "purge_delay"),
		f.columns("show servers state web", " ", "srv_name", n[2].Name, "srv_agent_port"))
	if want := []string{"1", "5", "7", "9", "3", "2000", fmt.Sprint(agent)}; !slices.Equal(got, want) {
		t.Errorf("got settings %q, want %q", got, want)
	}
	f.remove(n[2].Backend)
}

func TestTLSServersAreJoinedOnlyWithTLS(t *testing.T) {
	t.Parallel()
	a, b, fresh := newTLSNode(t), newTLSNode(t), newTLSNode(t)
	f := newFixture(t, haproxy.Config{}, "default-server ssl verify none", a.line("a", ""), b.line("b", ""))
	if why := f.set().CannotAdd; !strings.Contains(why, "spec.haproxy.serverOptions") {
		t.Errorf("CannotAdd is %q", why)
	}
	expectFailure(t, f.write(provider.Write{Add: []provider.Backend{fresh.Backend}}), provider.Refused,
		"ssl verify none")
	f.expectTraffic(a, b)

	f.balancer = connect(t, haproxy.Config{
		Address: f.proxy.Address, CheckInterval: oftenChecked, ServerOptions: "ssl\r\nverify none",
	})
	f.join(fresh)
	f.awaitHealth(provider.Healthy, fresh)
	f.expectTraffic(a, b, fresh)
}

func TestWhatRulesOutANewServer(t *testing.T) {
	t.Parallel()
	static := fmt.Sprint("\nserver a ", unused(t))
	for lines, want := range map[string]string{
		"balance static-rr":                                  "algorithm is static",
		"balance source":                                     "algorithm is static",
		"balance source\nhash-type consistent":               "",
		"balance random":                                     "",
		"cookie S insert" + static + " cookie a":             "uses cookies",
		"server-template lbreg 2 a.invalid:1 init-addr none": "init-addr last,",
		"cookie S insert" + static + " cookie a\nserver-template lbreg 2 0.0.0.0:1 disabled": "dynamic-cookie-key",
	} {
		f := newFixture(t, haproxy.Config{}, lines)
		version, err := f.proxy.Command(t.Context(), "show version")
		check.NoError(t, err)
		if want == "uses cookies" && !strings.HasPrefix(version, "2.") {
			want = ""
		}
		if got := f.set().CannotAdd; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("with %q, CannotAdd is %q; want %q", lines, got, want)
		}
	}
}

func TestOptionThatHAProxyRefusesNamesTheField(t *testing.T) {
	t.Parallel()
	f := newFixture(t, haproxy.Config{ServerOptions: "bogus"})
	err := f.write(provider.Write{Add: []provider.Backend{backendAt(unused(t))}})
	expectFailure(t, err, provider.Refused, "spec.haproxy.serverOptions")
	f.expectStatuses()
}

func TestChecksSpeakTheProxyProtocol(t *testing.T) {
	t.Parallel()
	for version, signature := range map[string]string{"v1": "PROXY ", "v2": "\r\n\r\n\x00\r\nQUIT\n"} {
		t.Run(version, func(t *testing.T) {
			f, address := newFixture(t, haproxy.Config{CheckInterval: oftenChecked, SendProxy: version}), unused(t)
			listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
			check.NoError(t, err)
			defer listener.Close()
			check.NoError(t, listener.SetDeadline(time.Now().Add(time.Minute)))
			f.add(backendAt(address))

			conn, err := listener.Accept()
			check.NoError(t, err)
			defer conn.Close()
			got, err := io.ReadAll(io.LimitReader(conn, int64(len(signature))))
			if err != nil || string(got) != signature {
				t.Errorf("the check began with %q (%v), want %q", got, err, signature)
			}
		})
	}
}
