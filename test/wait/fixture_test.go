// Package wait_test runs lbreg wait against a real API server. No controller runs: tests write the status.
package wait_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// command is lbreg wait, running.
type command struct {
	check.Output
	code chan int
}

func (c *command) exits(t *testing.T, want int, says string) {
	t.Helper()
	if code := <-c.code; code != want || !strings.Contains(c.String(), says) {
		t.Fatalf("got exit code %d, want %d and %q in:\n%s", code, want, says, c)
	}
}

// holdLease makes lbreg look as if it runs, until the test ends.
func holdLease(t *testing.T, cluster *sandbox.Cluster) {
	candidate := &election.Candidate{
		Client: cluster.Client, Namespace: "default", Identity: "test",
		Log: slog.New(slog.DiscardHandler), Standby: func() {},
	}
	leading := make(chan struct{})
	lead := sync.OnceFunc(func() { close(leading) })
	var running sync.WaitGroup
	running.Go(func() {
		defer lead()
		hold := func(term context.Context) error { lead(); <-term.Done(); return nil }
		if err := candidate.Run(t.Context(), hold); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	<-leading
}

// fixture is a cluster as one test sees it.
type fixture struct {
	*sandbox.Cluster
	t *testing.T
}

// wait starts the command. A flag in args overrides the one given here.
func (f fixture) wait(args ...string) *command {
	c := &command{code: make(chan int, 1)}
	args = append([]string{"wait", "--kubeconfig", f.Kubeconfig, "--timeout=1m"}, args...)
	go func() { c.code <- cli.Main(f.t.Context(), args, nil, c, c) }()
	return c
}

func (f fixture) kubectl(args ...string) {
	f.t.Helper()
	_, err := f.Kubectl(f.t.Context(), args...)
	check.NoError(f.t, err)
}

func (f fixture) setStatus(object, status string) {
	f.t.Helper()
	f.kubectl("patch", object, "--subresource=status", "--type=merge", "--patch", "status: "+status)
}

func (f fixture) node(name string, opts ...sandbox.NodeOption) types.UID {
	f.t.Helper()
	node, err := f.CreateNode(f.t.Context(), name, "10.0.0.1", opts...)
	check.NoError(f.t, err)
	return node.UID
}

func (f fixture) nodeClean(name string, uid types.UID) {
	f.t.Helper()
	check.NoError(f.t, f.Apply(f.t.Context(), fmt.Sprintf(`
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: NodeClean
metadata: {name: %s}
spec: {nodeUID: %q}`, name, uid)))
}

func (f fixture) registrar(name string) {
	f.t.Helper()
	check.NoError(f.t, f.Apply(f.t.Context(), fmt.Sprintf(`
apiVersion: nodes.peppy-ratio.dev/v1alpha1
kind: LBRegistrar
metadata: {name: %s}
spec:
  backendSetName: http
  port: 80
  nodeSelector: {matchLabels: {registrar: %[1]s}}
  haproxy: {instances: [{name: a, address: "unix:///unused"}]}`, name)))
}

// holds makes a node the only entry of a registrar's ledger.
func (f fixture) holds(registrar, node string, uid types.UID) {
	f.t.Helper()
	client, err := kube.New(f.Config)
	check.NoError(f.t, err)
	r, err := client.FindRegistrar(f.t.Context(), registrar)
	check.NoError(f.t, err)
	backends := []v1alpha1.BackendRecord{{Address: "10.0.0.1:80", Node: node, NodeUID: uid, Registered: true}}
	next := ledger.NewObject(r, "cluster", v1alpha1.BalancerRecord{
		ID: r.Spec.BalancerIDs()[0], Sets: []v1alpha1.SetRecord{{Name: "http", Backends: backends}},
	})
	old, err := kube.Find(f.t.Context(), client.Ledgers.Get, next.Name)
	check.NoError(f.t, err)
	_, err = client.SaveLedger(f.t.Context(), old, next)
	check.NoError(f.t, err)
}

func (f fixture) event(node string, uid types.UID, message string) *corev1.Event {
	f.t.Helper()
	event, err := f.Client.CoreV1().Events("default").Create(f.t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "event-"},
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node, UID: uid},
		Reason:         "Noted", Message: message,
	}, metav1.CreateOptions{})
	check.NoError(f.t, err)
	return event
}

// account returns the kubeconfig of an account that may do only this to nodes.
func (f fixture) account(name, verbs string) string {
	f.t.Helper()
	f.kubectl("create", "serviceaccount", name)
	f.kubectl("create", "clusterrole", name, "--resource=nodes", "--verb="+verbs)
	f.kubectl("create", "clusterrolebinding", name, "--clusterrole="+name, "--serviceaccount=default:"+name)
	kubeconfig, err := f.ServiceAccountKubeconfig(f.t.Context(), "default", name)
	check.NoError(f.t, err)
	check.Eventually(f.t, "the role to apply", func() error {
		verb, _, _ := strings.Cut(verbs, ",")
		_, err := f.Kubectl(f.t.Context(), "auth", "can-i", verb, "nodes", "--as=system:serviceaccount:default:"+name)
		return err
	})
	return kubeconfig
}

// isTrue returns a condition in YAML, with the fields that the CRDs require.
func isTrue(kind string) string {
	return fmt.Sprintf(`{type: %s, status: "True", reason: Because, message: so it is, lastTransitionTime: `+
		`"2026-01-01T00:00:00Z"}`, kind)
}
