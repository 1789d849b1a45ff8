package haproxysetup_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// The columns of "show servers state" that these tests read.
const (
	nameColumn    = 3
	addressColumn = 4
	adminColumn   = 6
	portColumn    = 18
	sslColumn     = 20
)

func (h *host) slot(name string) []string {
	h.Helper()
	for line := range strings.Lines(h.command("show servers state web")) {
		if columns := strings.Fields(line); len(columns) > sslColumn && columns[nameColumn] == name {
			return columns
		}
	}
	h.Fatalf("no server %s", name)
	return nil
}

func TestSlotsSurviveAReloadARestartAndACrash(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.install("--node-port=30080")
	h.start()
	nodePort := fmt.Sprint(reserve(t).Port())

	for i, step := range []struct {
		name, address string
		replace       func()
	}{
		{"reload", "127.0.0.2", h.reload},
		{"reload with an IPv6 node", "::1", h.reload},
		{"restart", "127.0.0.3", func() { h.stop(); h.start() }},
		{"crash", "127.0.0.4", func() {
			h.startUnit(h.read(saverUnit), "saver.log")
			check.Eventually(t, "the periodic save", func() error {
				if state := h.read("var/state"); !strings.Contains(state, "127.0.0.4") {
					return fmt.Errorf("the file has %d bytes", len(state))
				}
				return nil
			})
			h.terminate()
			h.start()
		}},
	} {
		name := fmt.Sprint("lbreg", i+1)
		h.command(fmt.Sprintf("set server web/%[1]s addr %s port %s; set server web/%[1]s state drain",
			name, step.address, nodePort))
		before := h.slot(name)
		step.replace()
		after := h.slot(name)
		sameNode := after[addressColumn] == step.address && after[portColumn] == nodePort
		if !sameNode || after[adminColumn] != before[adminColumn] {
			t.Errorf("%s: the slot went from %s to %s", step.name, before, after)
		}
	}
}

func TestStateFileDoesNotUndoAnEditOfTheConfiguration(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.install("--node-port=30080")
	h.start()
	h.editConfig("server-template", "default-server ssl verify none\n    server-template")
	h.reload()
	if slot := h.slot("lbreg1"); slot[sslColumn] != "1" {
		t.Errorf("the slot does not use TLS: %s", slot)
	}
}

func TestOnlyACompleteReplyReplacesTheStateFile(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.install("--node-port=30080")
	h.start()
	whole := h.command("show servers state")
	h.stop()
	good := h.read("var/state")
	command := h.commands(h.haproxyUnit(), "ExecStop")[0]
	save := func(what string, wantSuccess bool) {
		t.Helper()
		before, err := os.Stat(h.path("var/state"))
		check.NoError(t, err)
		output, err := exec.Command(command[0], command[1:]...).CombinedOutput()
		if (err == nil) != wantSuccess {
			t.Errorf("%s: got %v: %s", what, err, output)
		}
		if after, _ := os.Stat(h.path("var/state")); h.read("var/state") != good || !os.SameFile(before, after) {
			t.Fatalf("%s: the state file was replaced", what)
		}
	}
	save("HAProxy is stopped", true)
	check.NoError(t, os.Remove(h.path("var/lbreg.sock")))
	save("there is no socket", true)

	listener, err := net.Listen("unix", h.path("var/lbreg.sock"))
	check.NoError(t, err)
	defer listener.Close()
	replyOnce := func(reply string) {
		if conn, err := listener.Accept(); err == nil {
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		}
	}
	lines := slices.Collect(strings.Lines(whole))
	for what, reply := range map[string]string{
		"no reply":          "",
		"an error":          "Permission denied\n\n",
		"no servers":        lines[0] + lines[1] + "\n",
		"cut within a line": whole[:len(whole)/2],
		"cut after a line":  strings.Join(lines[:5], ""),
	} {
		go replyOnce(reply)
		save(what, false)
	}

	go replyOnce(whole)
	save("nothing has changed", true)

	check.NoError(t, os.Mkdir(h.path("var/state.new"), 0o700))
	go replyOnce(strings.Replace(whole, "127.0.0.1", "127.0.0.2", 1))
	save("the new file cannot be written", false)
}
