package haproxysetup_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/process"
	"github.com/lbreg/lbreg/test/traffic"
)

// cluster is a real lbreg, and nodes that answer with their names.
type cluster struct {
	*rig.Rig
	lbreg *process.Process
	nodes map[string]netip.AddrPort
	// portFlag gives the nodes' port to "lbreg haproxy init".
	portFlag string
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	r, err := rig.New(t.Context(), sandbox.New(t, sandbox.Options{}))
	check.NoError(t, err)
	t.Cleanup(r.Close)
	nodePort := reserve(t).Port()
	c := &cluster{Rig: r, nodes: map[string]netip.AddrPort{}, portFlag: fmt.Sprint("--node-port=", nodePort)}
	for i, name := range traffic.Names("node", 2) {
		c.nodes[name] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 2, byte(i + 1)}), nodePort)
		listener, err := net.Listen("tcp", c.nodes[name].String())
		check.NoError(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: answerWith(name)}}
		server.Start()
		t.Cleanup(server.Close)
		_, err = r.CreateNode(t.Context(), name, c.nodes[name].Addr().String())
		check.NoError(t, err)
	}
	c.lbreg, err = r.Run()
	check.NoError(t, err)
	t.Cleanup(func() {
		c.lbreg.Kill()
		if log, _ := os.ReadFile(r.LogFile()); t.Failed() {
			t.Logf("lbreg's log:\n%s", log)
		}
	})
	return c
}

// answerWith keeps long requests open, so that every reload meets some.
func answerWith(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/long" {
			<-time.After(300 * time.Millisecond)
		}
		_, _ = io.WriteString(w, name)
	}
}

// register runs the two commands that "lbreg haproxy init" prints for the cluster.
func (c *cluster) register(h *host, name string) {
	h.Helper()
	_, err := c.Kubectl(h.Context(), "create", "-f", h.path("out/secret.yaml"), "-f", h.path("out/registrar.yaml"))
	check.NoError(h, err)
	if output, err := c.Command(h.Context(), "wait", "lbregistrar/"+name, "--timeout=2m").CombinedOutput(); err != nil {
		h.Fatalf("lbreg wait: %v\n%s", err, output)
	}
}

// startLoad sends requests until the test ends, and fails it if any request does.
func (h *host) startLoad() *traffic.Load {
	load := traffic.StartLoad(h.Context(), "http://"+h.frontend.String())
	h.Cleanup(func() {
		tally := load.Stop()
		h.Log(tally)
		if tally.Failed > 0 {
			h.Errorf("the first failure: %v", tally.FirstFailure)
		}
	})
	return load
}

// awaitServing waits until every node has answered a request from now on.
func (c *cluster) awaitServing(t *testing.T, load *traffic.Load) {
	t.Helper()
	before := load.Tally().Served
	check.Eventually(t, "every node to serve", func() error {
		now := load.Tally().Served
		for name := range c.nodes {
			if now[name] == before[name] {
				return fmt.Errorf("%s has answered nothing", name)
			}
		}
		return nil
	})
}

func (h *host) awaitSlots(status string, want int) {
	h.Helper()
	slot := regexp.MustCompile(`(?m)^web,lbreg\d+,.*,` + status + `,`)
	check.Eventually(h, "the slots to be "+status, func() error {
		if got := len(slot.FindAllString(h.command("show stat web 4 -1"), -1)); got != want {
			return fmt.Errorf("got %d, want %d", got, want)
		}
		return nil
	})
}

// The two parts share a cluster. The second kills lbreg, so it comes last.
func TestNoRequestFails(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	t.Run("from server lines to slots and back", c.migrate)
	t.Run("from nothing, through reloads", c.reloads)
}

func (c *cluster) reloads(t *testing.T) {
	h := newHost(t)
	h.start()
	h.install(c.portFlag)
	h.reload()
	h.startUnit(h.read(saverUnit), "saver.log")
	c.register(h, "web")
	h.awaitSlots("UP", len(c.nodes))
	// Nothing listens on this node, and HAProxy treats it as up for a moment after each reload.
	_, err := c.CreateNode(t.Context(), "dead", "127.0.2.9")
	check.NoError(t, err)
	h.awaitSlots("DOWN", 1)

	load := h.startLoad()
	for i := range 6 {
		if i == 3 {
			c.lbreg.Kill()
		}
		c.awaitServing(t, load)
		h.reload()
	}
	c.awaitServing(t, load)
	load.Stop()
	if n := strings.Count(h.read("haproxy.log"), "lbreg-api/socket"); n > 6 {
		t.Errorf("lbreg's connections caused %d log lines, want at most one for each reload", n)
	}
}

// migrate follows the steps of docs/haproxy.md, with its own lines and command.
func (c *cluster) migrate(t *testing.T) {
	h := newHost(t)
	serverLine := func(name string) string { return fmt.Sprintf("    server %s %s check\n", name, c.nodes[name]) }
	h.write(mainConfig, h.read(mainConfig)+fmt.Sprintf(
		"frontend www\n    bind %s\n    option idle-close-on-response\n    default_backend web\nbackend web\n%s%s",
		h.frontend, serverLine("node-1"), serverLine("node-2")))
	h.start()
	load := h.startLoad()
	step := func(old, replacement string) {
		t.Helper()
		h.editConfig(old, replacement)
		h.reload()
	}

	h.generate(c.portFlag, "--name=migrated")
	slotLines := strings.TrimPrefix(fromTheDocs(t, "```haproxy\n"), "backend web\n")
	for line := range strings.Lines(slotLines) {
		if !strings.Contains(h.read("out/backend.cfg"), line) {
			t.Errorf("the docs have a line that the command does not generate: %s", line)
		}
	}
	h.write(mainConfig, h.read(mainConfig)+h.relocate(h.read("out/lbreg.cfg")))
	step("\nbackend web\n", "\nbackend web\n"+slotLines)
	c.register(h, "migrated")
	step(serverLine("node-1"), "")
	h.awaitSlots("UP", 1)
	step(serverLine("node-2"), "")
	h.awaitSlots("UP", 2)
	c.awaitServing(t, load)

	_, err := c.Kubectl(t.Context(), "delete", "lbregistrar/migrated")
	check.NoError(t, err)
	h.reload()
	step(slotLines, h.run("sh", "-c", "awk"+strings.ReplaceAll(
		fromTheDocs(t, "```sh\nawk"), "/var/lib/haproxy/lbreg.state", h.path("var/state"))))
	if servers := h.command("show servers state web"); strings.Count(servers, " web ") != len(c.nodes) {
		t.Errorf("want one server for each node, got:\n%s", servers)
	}
	c.awaitServing(t, load)
	load.Stop()
}

// fromTheDocs returns the rest of the code block that starts with the given text.
func fromTheDocs(t *testing.T, start string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/haproxy.md")
	check.NoError(t, err)
	_, rest, found := strings.Cut(string(page), start)
	if !found {
		t.Fatalf("docs/haproxy.md has no %q", start)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}
