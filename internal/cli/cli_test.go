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
	const object = "{apiVersion: nodes.peppy-ratio.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: %s}"
	check.NoError(c.t, c.Apply(c.t.Context(), fmt.Sprintf(object, kind, name, spec)))
}

// expect runs a command, which must exit with the code and print each of says. Its stdout also goes to tee.
func (c cluster) expect(tee io.Writer, code int, command string, says ...string) string {
	c.t.Helper()
	var output strings.Builder
	got := cli.Main(c.t.Context(), append(strings.Fields(command), "--kubeconfig", c.Kubeconfig), nil,
		io.MultiWriter(&output, tee), &output)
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

// registrars creates some, each with one backend that is draining.
func (c cluster) registrars(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.create("LBRegistrar", name,
			`{backendSetName: http, port: 80, haproxy: {instances: [{name: a, address: "unix:///unused"}]}}`)
		c.kubectl("patch", "lbr/"+name, "--subresource=status", "--type=merge", "--patch", fmt.Sprintf(
			`status: {ledger: {cluster: c, balancers: [{id: a, sets: [{name: %s,
				backends: [{address: "10.0.0.1:80", registered: true, ownsDrain: true}]}]}]}}`, name))
	}
}

// limited returns the cluster as seen by an account that may read registrars, and do what each rule's flags say.
func (c cluster) limited(rules ...string) cluster {
	c.t.Helper()
	c.kubectl("create", "serviceaccount", "limited")
	for i, rule := range append(rules, "--verb=get,list --resource=lbregistrars,lbledgers") {
		role := fmt.Sprint("role-", i)
		c.kubectl(append([]string{"create", "clusterrole", role}, strings.Fields(rule)...)...)
		c.kubectl("create", "clusterrolebinding", role, "--clusterrole="+role, "--serviceaccount=default:limited")
	}
	check.Eventually(c.t, "the last role to apply", func() error {
		_, err := c.Kubectl(c.t.Context(), "get", "lbregistrars", "--as=system:serviceaccount:default:limited")
		return err
	})
	kubeconfig, err := c.ServiceAccountKubeconfig(c.t.Context(), "default", "limited")
	check.NoError(c.t, err)
	return cluster{&sandbox.Cluster{Kubeconfig: kubeconfig}, c.t}
}

// onOutput lets a test act in the middle of a command.
type onOutput func()

func (act onOutput) Write(p []byte) (int, error) {
	act()
	return len(p), nil
}

func TestSuspendCarriesOnPastAFailure(t *testing.T) {
	c := newCluster(t)
	c.registrars("denied", "first", "gone", "last")
	remove := onOutput(func() { c.kubectl("delete", "lbr/gone", "--ignore-not-found") })
	const names = " --resource-name=first --resource-name=gone --resource-name=last"
	output := c.limited("--verb=patch --resource=lbregistrars"+names).
		expect(remove, 1, "suspend --all", "first is suspended", "last is suspended", "suspend denied: ")
	if strings.Contains(output, "gone") {
		t.Errorf("a registrar that was deleted meanwhile is mentioned:\n%s", output)
	}
}

func TestReleaseReportsEachLedgerThatItCleared(t *testing.T) {
	c := newCluster(t)
	c.registrars("denied", "half", "whole")
	output := c.limited(
		"--verb=patch --resource=lbregistrars/status --resource-name=half --resource-name=whole",
		"--verb=patch --resource=lbregistrars --resource-name=whole",
	).expect(io.Discard, 1, "release whole denied half",
		"whole/10.0.0.1:80 is left draining", "half/10.0.0.1:80 is left draining", "release registrar denied: ",
		"release registrar half: ")
	if strings.Contains(output, "Released denied") {
		t.Errorf("a ledger that is still there is reported:\n%s", output)
	}
}

func TestADrainRecordsWhoAsked(t *testing.T) {
	c := newCluster(t)
	_, err := c.CreateNode(t.Context(), "n1", "10.0.0.1")
	check.NoError(t, err)
	requester := func(want string) {
		t.Helper()
		got, err := c.Kubectl(t.Context(), "get", "ncl/n1", "--output=jsonpath={.spec.drain.requestedBy}")
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	c.expect(io.Discard, 0, "drain n1")
	requester("admin")
	c.limited("--verb=get,patch --resource=nodes,nodecleans").expect(io.Discard, 0, "drain n1 --force")
	requester("system:serviceaccount:default:limited")
}
