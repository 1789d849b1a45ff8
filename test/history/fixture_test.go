// Package history_test runs the commands that read the event log, against real NATS servers and exports.
package history_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// source is the flag that names a history.
type source string

func fileOf(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func exportOf(t testing.TB, content string) source { return source("--file=" + fileOf(t, content)) }

type result struct {
	code           int
	stdout, stderr string
}

func (s source) run(ctx context.Context, args ...string) result {
	var stdout, stderr strings.Builder
	code := cli.Main(ctx, append(args, string(s)), nil, &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

// expect runs a command, which must exit with the code and print the patterns in order.
func (s source) expect(t testing.TB, code int, command string, patterns ...string) string {
	t.Helper()
	r := s.run(t.Context(), strings.Fields(command)...)
	all := r.stdout + r.stderr
	if r.code != code || !regexp.MustCompile(strings.Join(patterns, "(?s:.*)")).MatchString(all) {
		t.Fatalf("lbreg %s: got exit code %d, want %d and %q in:\n%s", command, r.code, code, patterns,
			all[max(0, len(all)-6000):])
	}
	return r.stdout
}

func lacks(t testing.TB, output string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(output, text) {
			t.Errorf("got %q in:\n%s", text, output[:min(len(output), 6000)])
		}
	}
}

// store is a NATS server with lbreg's streams.
type store struct {
	source
	*bus.Bus
	keeper *bus.Keeper
	js     jetstream.JetStream
	server *server.Server
}

func newStore(t testing.TB, storage bus.Storage) *store {
	s := natstest.New(t, "")
	b := natstest.Bus(t, s.ClientURL())
	_, js := natstest.Connect(t, s.ClientURL())
	st := &store{source: source("--nats=" + s.ClientURL()), Bus: b, keeper: b.NewKeeper(storage), js: js, server: s}
	st.upkeep(t)
	return st
}

func (s *store) upkeep(t testing.TB) {
	_, err := natstest.Ensure(t, s.keeper)
	check.NoError(t, err)
}

func (s *store) stream(t testing.TB, name string) jetstream.Stream {
	stream, err := s.js.Stream(t.Context(), name)
	check.NoError(t, err)
	return stream
}

func (s *store) state(t testing.TB, name string) jetstream.StreamState {
	return s.stream(t, name).CachedInfo().State
}
