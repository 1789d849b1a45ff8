package cli_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// cluster has no lbreg running, so it stays as a test leaves it.
type cluster struct {
	*sandbox.Cluster
	t *testing.T
}

func newCluster(t *testing.T) cluster { return cluster{sandbox.New(t, sandbox.Options{}), t} }

func (c cluster) kubectl(args ...string) {
	c.t.Helper()
	_, err := c.Kubectl(c.t.Context(), args...)
	check.NoError(c.t, err)
}

func (c cluster) create(kind, name, spec string) {
	c.t.Helper()
	check.NoError(c.t, c.Apply(c.t.Context(), fmt.Sprintf("{apiVersion: nodes.peppy-ratio.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: %s}", kind, name, spec)))
}

// expect runs a command, which must exit with the code and print each of says. Its stdout also goes to tee.
func (c cluster) expect(tee io.Writer, code int, command string, says ...string) string {
	c.t.Helper()
	var output strings.Builder
	got := cli.Main(c.t.Context(), append(strings.Fields(command), "--kubeconfig", c.Kubeconfig), nil, io.MultiWriter(&output, tee), &output)
	if got != code {
		c.t.Errorf("lbreg %s: got exit code %d, want %d:\n%s", command, got, code, &output)
	}
	for _, want := range says {
		if !strings.Contains(output.String(), want) {
			c.t.Errorf("lbreg %s: want %q in:\n%s", command, want, &output)
		}
	}
	return output.String()
}

func TestPhasesCallsANodeCleanOnlyOnceLbregHas(t *testing.T) {
	c := newCluster(t)
	c.create("NodeClean", "n1", "{nodeUID: u}")
	c.expect(io.Discard, 0, "phases n1", "n1 has no phase")
	c.kubectl("patch", "ncl/n1", "--subresource=status", "--type=merge", "--patch=status: {phase: Clean}")
	c.expect(io.Discard, 0, "phases n1", "n1 is Clean")
}
