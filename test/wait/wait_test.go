package wait_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/wait"
	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const nodeReady = `{conditions: [{type: Ready, status: "True"}]}`

// TestWait shares one cluster, so each case has names of its own.
func TestWait(t *testing.T) {
	t.Parallel()
	cluster := sandbox.New(t, sandbox.Options{})
	holdLease(t, cluster)
	for name, test := range map[string]func(*testing.T, fixture){
		"ready only at the current generation":  readyAtTheCurrentGeneration,
		"each end has its exit code":            exitCodes,
		"kinds resolve as in kubectl":           kinds,
		"bad input says how to fix it":          badInput,
		"own rules come first":                  ownRules,
		"Events are matched by UID":             events,
		"JSON leaves the terminal alone":        harmlessJSON,
		"for deleted":                           forDeleted,
		"for clean":                             forClean,
		"for clean goes by UID":                 cleanGoesByUID,
		"a forbidden watch ends it":             forbidden,
		"a condition of a NodeClean is awaited": nodeCleanCondition,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fixture{cluster, t})
		})
	}
}

func readyAtTheCurrentGeneration(t *testing.T, f fixture) {
	c := f.wait("lbr/late", "-o", "json")
	c.Shows(t, "waiting for it to be created")
	f.registrar("late")
	c.Shows(t, "generation 1")
	f.kubectl("patch", "lbr/late", "--type=merge", "--patch", "spec: {port: 81}")
	f.setStatus("lbr/late", "{observedGeneration: 1, conditions: ["+isTrue("Ready")+"]}")
	f.setStatus("lbr/late", "{observedGeneration: 2}")
	c.exits(t, 0, "so it is")

	var states []judge.State
	for text := range strings.Lines(c.String()) {
		var line wait.Line
		check.NoError(t, json.Unmarshal([]byte(text), &line))
		if line.Object != "lbregistrar/late" || line.Type != wait.StateLine || line.Time.IsZero() {
			t.Errorf("unexpected line %s", text)
		}
		states = append(states, line.State)
	}
	if want := []judge.State{"Waiting", "Waiting", "Waiting", "Ready"}; !slices.Equal(states, want) {
		t.Errorf("got the states %v, want %v", states, want)
	}
}

func exitCodes(t *testing.T, f fixture) {
	f.registrar("doomed")
	c := f.wait("lbr/doomed")
	f.setStatus("lbr/doomed", "{observedGeneration: 1, conditions: ["+isTrue("Stalled")+"]}")
	c.exits(t, 2, "Failed")

	f.node("cold", sandbox.NotReady())
	// internal/cli/wait tests when the timeouts fire, on a virtual clock.
	f.wait("node/cold", "--timeout=100ms").exits(t, 4, "after 100ms, ")
	f.wait("node/cold", "--no-activity-timeout=100ms").exits(t, 5, "nothing happened for 100ms")

	c = f.wait("node/cold")
	c.Shows(t, "Ready is False")
	f.kubectl("delete", "node/cold")
	c.exits(t, 3, "it was deleted")
}

func kinds(t *testing.T, f fixture) {
	f.kubectl("create", "deployment", "idle", "--image=none", "--replicas=0")
	f.setStatus("deployment/idle", "{observedGeneration: 1}")
	for _, kind := range []string{"deploy", "Deployment", "deployments.apps", "deployment.v1.apps"} {
		f.wait(kind+"/idle").exits(t, 0, "deployment/idle  Ready")
	}
	f.wait("crd/nodecleans.nodes.peppy-ratio.dev", "-n", "ignored").exits(t, 0, "Established")
	f.wait("lbregistrars.nodes.peppy-ratio.dev/none", "--for=deleted").exits(t, 0, "lbregistrar/none")

	f.kubectl("create", "configmap", "far", "-n", "kube-system")
	f.wait("cm/far", "-n", "kube-system").exits(t, 0, "it exists")
	f.wait("cm/far", "--for=deleted").exits(t, 0, "not found")
}

func badInput(t *testing.T, f fixture) {
	for args, says := range map[string]string{
		"":                             "give one KIND/NAME",
		"node a":                       "give one KIND/NAME",
		"node":                         "is not KIND/NAME",
		"node/":                        "is not KIND/NAME",
		"nod/a":                        `no kind "nod"`,
		"tokenreview/a":                "cannot watch tokenreviews",
		"service/a --for=clean":        "only a node can be clean",
		"node/a --for=up":              "give ready, deleted or clean",
		"node/a -o yaml":               "give text or json",
		"node/a --timeout=-1s":         "cannot be negative",
		"node/a --rules=absent.yaml":   "no such file",
		"node/a --rules=x --for=clean": "do not go with",
		"node/a --rules=" + os.DevNull: "holds no rule",
	} {
		f.wait(strings.Fields(args)...).exits(t, 1, says)
	}
}

func ownRules(t *testing.T, f fixture) {
	rules := filepath.Join(t.TempDir(), "rules.yaml")
	check.NoError(t, os.WriteFile(rules,
		[]byte("rules: [{kind: Node, jsonPath: '{.metadata.labels.cache}', ready: [warm]}]"), 0o600))
	f.node("cached")
	c := f.wait("no/cached", "--rules", rules)
	c.Shows(t, "metadata labels cache is missing")
	f.kubectl("label", "node/cached", "cache=warm")
	c.exits(t, 0, "is warm")

	f.wait("ns/default", "--rules", rules).exits(t, 0, "none of the given rules is for the kind Namespace")
}

func events(t *testing.T, f fixture) {
	uid := f.node("noisy", sandbox.NotReady())
	for i := range 5 {
		past := f.event("noisy", uid, fmt.Sprint("past ", i))
		past.LastTimestamp = metav1.NewTime(time.Now().Add(time.Duration(i-10) * time.Minute))
		_, err := f.Client.CoreV1().Events("default").Update(t.Context(), past, metav1.UpdateOptions{})
		check.NoError(t, err)
	}
	c := f.wait("node/noisy")
	c.Shows(t, "past 4")
	f.event("noisy", "a-former-uid", "of an earlier node")
	f.event("noisy", uid, "\x1b[2Jcleared")
	f.event("noisy", "noisy", "from the kubelet")
	c.Shows(t, `Noted: \x1b[2Jcleared`)
	c.Shows(t, "from the kubelet")
	f.setStatus("node/noisy", nodeReady)
	c.exits(t, 0, "Ready is True")
	for text, want := range map[string]int{"past 1": 0, "past 2": 1, "past 4": 1, "earlier": 0} {
		if got := strings.Count(c.String(), text); got != want {
			t.Errorf("%q is shown %d times, want %d:\n%s", text, got, want, c)
		}
	}
}

func harmlessJSON(t *testing.T, f fixture) {
	f.event("odd", f.node("odd", sandbox.NotReady()), "a\u009b\u202eb")
	c := f.wait("node/odd", "-o", "json")
	c.Shows(t, `"reason":"Noted"`)
	f.setStatus("node/odd", nodeReady)
	c.exits(t, 0, `a\u009b\u202eb`)
}

func forDeleted(t *testing.T, f fixture) {
	check.NoError(t, f.Apply(t.Context(),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/hold]}}"))
	c := f.wait("cm/held", "--for=deleted")
	c.Shows(t, "is not being deleted")
	f.kubectl("delete", "cm/held", "--wait=false")
	c.Shows(t, "example.com/hold")
	f.kubectl("patch", "cm/held", "--type=merge", "--patch", "metadata: {finalizers: null}")
	c.exits(t, 0, "it was deleted")
}

func forClean(t *testing.T, f fixture) {
	uid := f.node("leaver")
	for _, name := range []string{"one", "two"} {
		f.registrar(name)
		f.holds(name, "leaver", uid)
	}
	byUID := f.wait("node/leaver", "--for=clean")
	byUID.Shows(t, "10.0.0.1:80 in one/http is not leaving; 10.0.0.1:80 in two/http")

	f.kubectl("delete", "node/leaver")
	byName := f.wait("ncl/leaver", "--for=clean")
	byName.Shows(t, "in one/http")

	f.kubectl("delete", "lbr/one")
	byUID.Shows(t, "Waiting  10.0.0.1:80 in two/http")
	f.holds("two", "other", "other")
	byUID.exits(t, 0, "no ledger lists it")
	byName.exits(t, 0, "no ledger lists it")

	f.wait("node/leevar", "--for=clean").exits(t, 0, "or the name is wrong")

	// As the Clean condition does, it waits for a balancer that may hold the node from before lbreg.
	f.registrar("unread")
	f.node("selected", sandbox.WithLabel("registrar", "unread"))
	selected := f.wait("node/selected", "--for=clean")
	selected.Shows(t, "unread has yet to read its balancer")
	f.holds("unread", "other", "other")
	selected.exits(t, 0, "no ledger lists it")
}

func cleanGoesByUID(t *testing.T, f fixture) {
	f.nodeClean("reborn", "former")
	f.registrar("three")
	f.holds("three", "reborn", "former")
	byRecord := f.wait("node/reborn", "--for=clean")
	byRecord.Shows(t, "in three/http")

	uid := f.node("reborn")
	f.wait("node/reborn", "--for=clean").exits(t, 0, "no ledger lists it")
	former := f.wait("nodeclean/reborn", "--for=clean")
	former.Shows(t, "in three/http")

	f.holds("three", "reborn", uid)
	byRecord.exits(t, 0, "Clean")
	former.exits(t, 0, "Clean")
}

func forbidden(t *testing.T, f fixture) {
	f.node("guarded", sandbox.NotReady())
	lister := f.account("lister", "list")
	f.wait("node/guarded", "--kubeconfig", lister).exits(t, 1, "grant the verbs list and watch on nodes")
	f.wait("node/guarded", "--kubeconfig", lister, "--for=clean").exits(t, 1, "forbidden")

	c := f.wait("node/guarded", "--kubeconfig", f.account("watcher", "list,watch"))
	c.Shows(t, "going on without Events")
	f.setStatus("node/guarded", nodeReady)
	c.exits(t, 0, "Ready is True")
}

func nodeCleanCondition(t *testing.T, f fixture) {
	f.nodeClean("drainer", "uid")
	f.setStatus("ncl/drainer", "{observedGeneration: 1, conditions: ["+isTrue("Drained")+"]}")
	f.kubectl("patch", "ncl/drainer", "--type=merge", "--patch", "spec: {drain: {}}")

	var feed check.Output
	tracker, err := wait.New(f.Config,
		wait.Options{Timeout: time.Minute, Feed: func(line wait.Line) { fmt.Fprintln(&feed, line) }})
	check.NoError(t, err)
	done := make(chan error, 1)
	go func() { done <- tracker.Condition(t.Context(), "drainer", v1alpha1.DrainedCondition) }()
	feed.Shows(t, "has not seen generation 2")
	f.setStatus("ncl/drainer", "{observedGeneration: 2}")
	check.NoError(t, <-done)

	f.setStatus("ncl/drainer", "{conditions: ["+isTrue("Stalled")+"]}")
	err = tracker.Condition(t.Context(), "drainer", v1alpha1.ReadyCondition)
	if unmet, ok := errors.AsType[*wait.UnmetError](err); !ok || unmet.State != judge.Failed {
		t.Errorf("got %v, want a failure", err)
	}
}

func TestWaitOnABareCluster(t *testing.T) {
	t.Parallel()
	cluster := sandbox.New(t, sandbox.Options{WithoutCRDs: true})
	t.Run("for clean needs the CRDs", func(t *testing.T) {
		fixture{cluster, t}.wait("node/a", "--for=clean").exits(t, 1, "CRDs are not installed")
	})
	t.Run("survives a restart of the API server", func(t *testing.T) { survivesARestart(t, fixture{cluster, t}) })
}

func survivesARestart(t *testing.T, f fixture) {
	f.event("a", f.node("a", sandbox.NotReady()), "before the restart")
	f.node("b", sandbox.NotReady())
	f.node("c", sandbox.NotReady())
	ready := f.wait("node/a", "--timeout=3m")
	replaced := f.wait("node/b", "--timeout=3m", "--kubeconfig", f.account("watcher", "list,watch"))
	revoked := f.wait("node/c", "--timeout=3m", "--kubeconfig", f.account("former", "list,watch"))
	ready.Shows(t, "before the restart")
	replaced.Shows(t, "going on without Events")
	revoked.Shows(t, "going on without Events")
	f.kubectl("delete", "clusterrolebinding/former")

	f.StopAPIServer()
	ready.Shows(t, "lost the watch")
	f.wait("node/a").exits(t, 1, "connection refused")
	check.NoError(t, f.StartAPIServer(t.Context()))

	f.kubectl("delete", "node/b")
	f.node("b")
	replaced.exits(t, 3, "it was deleted")
	revoked.exits(t, 1, "grant the verbs")
	f.setStatus("node/a", nodeReady)
	ready.exits(t, 0, "Ready is True")
	for _, text := range []string{"before the restart", "lost the watch", "Ready is False"} {
		if strings.Count(ready.String(), text) != 1 {
			t.Errorf("%q is not shown exactly once:\n%s", text, ready)
		}
	}
}
