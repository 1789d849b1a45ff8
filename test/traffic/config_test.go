package traffic_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/haproxytest"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/traffic"
)

// fileServers declares a site's first nodes in HAProxy's file, after the given lines.
func fileServers(count int, lines ...string) func(*traffic.Site) []string {
	return func(s *traffic.Site) []string {
		for i := range count {
			lines = append(lines, fmt.Sprintf("server file%d %s check inter 250ms", i, s.Address(nodeName(s, i))))
		}
		return lines
	}
}

func (s *site) expectWeight(node string, want int) {
	s.t.Helper()
	servers, err := s.Proxy.Servers(s.t.Context(), traffic.Backend)
	check.NoError(s.t, err)
	got := "no server"
	for _, server := range servers {
		if server.Address == s.Address(node).String() {
			got = s.command("get weight web/" + server.Name)
		}
	}
	if !strings.HasPrefix(got, fmt.Sprint(want, " ")) {
		s.t.Errorf("the weight of %s is %q, want %d", node, got, want)
	}
}

func TestWeightsOfTheFileStay(t *testing.T) {
	site := newSite(t, traffic.Options{Lines: func(s *traffic.Site) []string {
		return append(fileServers(3, "default-server weight 100")(s), fmt.Sprint("server vm ", s.Address("vm")))
	}})
	site.join(3)
	site.join(1)
	for _, node := range append(site.nodes, "vm") {
		site.expectWeight(node, 100)
	}
}

func TestFileServerLeavesStaysOutThroughAReloadAndReturns(t *testing.T) {
	site := newSite(t, traffic.Options{
		Lines: func(s *traffic.Site) []string {
			lines := fileServers(2)(s)
			lines[0] += " weight 30"
			return lines
		},
		Spec: drainFor(time.Second),
	})
	nodes := site.join(2)
	const exclude = "node.kubernetes.io/exclude-from-external-load-balancers"
	site.kubectl("label", "node", nodes[0], exclude+"=true")
	site.awaitStatuses(statuses{nodes[0]: "MAINT", nodes[1]: "UP"})
	site.reload()
	site.awaitStatuses(statuses{nodes[0]: "MAINT", nodes[1]: "UP"})

	site.kubectl("label", "node", nodes[0], exclude+"-")
	site.awaitStatuses(allUp(nodes))
	if got := site.command("get weight web/file0"); !strings.HasPrefix(got, "30 ") {
		t.Errorf("the file's server has weight %q, want 30", got)
	}
}

func TestAlgorithmThatRefusesAnAdditionBlocksNoDrain(t *testing.T) {
	site := newSite(t, traffic.Options{Lines: fileServers(2, "balance static-rr"), Spec: drainFor(time.Second)})
	nodes := site.join(2)
	check.NoError(t, site.CreateNode(t.Context(), nodeName(site.Site, 2)))
	site.awaitOutput("algorithm is static", "status", site.Name)
	if code := site.awaitOutput("algorithm is static", "plan", site.Name); code != 1 {
		t.Errorf("plan exited with %d", code)
	}

	check.NoError(t, site.Retire(t.Context(), nodes[0], true))
	site.awaitStatuses(statuses{nodes[0]: "MAINT", nodes[1]: "UP"})
}

func TestPlanRefusesASocketBelowAdminLevel(t *testing.T) {
	r := shared(t)
	dir, err := os.MkdirTemp("", "lbreg-") //nolint:usetesting // t.TempDir is too long for a socket.
	check.NoError(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	socket := filepath.Join(dir, "operator.sock")
	site := newSiteOn(t, r, traffic.Options{
		Lines: lines(traffic.Slots, "global", "stats socket "+socket, "defaults"),
		Spec:  func(spec *v1alpha1.LBRegistrarSpec) { spec.HAProxy.Instances[0].Address = "unix://" + socket },
	})
	if code := site.awaitOutput("level admin", "plan", site.Name); code != 1 {
		t.Errorf("plan exited with %d", code)
	}
}

func TestRunningOutOfSlotsNamesTheLine(t *testing.T) {
	site := newSite(t, traffic.Options{Lines: lines(haproxytest.Slots(2, "inter 250ms"))})
	site.join(2)
	check.NoError(t, site.CreateNode(t.Context(), nodeName(site.Site, 2)))
	site.awaitOutput(string(v1alpha1.ReasonOverCapacity), "status", site.Name, "-o", "json")
	site.awaitOutput("server-template lbreg 2", "status", site.Name)
	site.awaitStatuses(allUp(site.nodes))
}

func TestCommandsSayThatAReloadWouldEmptyTheBackend(t *testing.T) {
	const warning = "a reload of HAProxy empties backend web"
	site := newSite(t, traffic.Options{Lines: lines()})
	site.join(1)
	site.awaitOutput(warning, "status", site.Name)
	site.awaitOutput(warning, "plan", site.Name)
	if output := site.lbreg("release", site.Name); !strings.Contains(output, warning) {
		t.Errorf("release says:\n%s", output)
	}
}
