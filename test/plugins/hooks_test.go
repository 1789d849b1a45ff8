package plugins_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/sandbox"
)

func size(value string) sandbox.NodeOption { return sandbox.WithLabel("size", value) }

func weighted(policy v1alpha1.FailurePolicy) func(*scenario.Spec) {
	return func(s *scenario.Spec) {
		s.Hooks = []v1alpha1.Hook{{
			Name: "label-weight", Type: v1alpha1.WeightHook, FailurePolicy: policy, TimeoutSeconds: 4,
			NodeLabels: []string{"size"}, Config: config(`{"label":"size"}`),
		}}
	}
}

func awaitWeights(w *scenario.World, want string) {
	w.Helper()
	w.Eventually("the weights", func() error {
		weights := map[string]int{}
		for _, b := range w.LB.Backends(scenario.Web) {
			weights[b.Endpoint()] = b.Weight
		}
		if got := strings.ReplaceAll(fmt.Sprint(weights), ":30080", ""); got != "map["+want+"]" {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

// overhear sees the calls to plugins.
func overhear(w *scenario.World) *nats.Subscription {
	conn, _ := natstest.Connect(w.T, w.Rig.NATSURL())
	calls := must(conn.SubscribeSync("lbreg.plugin.>"))
	w.Must(conn.Flush())
	return calls
}

func TestWeightHookKilledMidCallLosesNothing(t *testing.T) {
	w := suite.World(t)
	w.LB = w.AddBalancer(ocisim.LoadBalancerID("shared"), scenario.Web, "plain")
	w.Start()
	plugin := join(w, example("label-weight"))
	w.AddNode(1, size("3"))
	w.AddNode(2)
	w.Register(scenario.Web, weighted(v1alpha1.Fail))
	w.Register("other", scenario.On(w.LB, "plain"))
	awaitWeights(w, "10.0.0.1:3 10.0.0.2:1")
	w.EditNode(2, size("7"))
	awaitWeights(w, "10.0.0.1:3 10.0.0.2:7")
	w.AwaitSynced("other")
	settled := w.AwaitSynced(scenario.Web).Ledger

	calls := overhear(w)
	w.Barrier("other", w.LB)
	if msg, err := calls.NextMsg(0); err == nil {
		t.Errorf("with nothing new, the hook was asked %s", msg.Data)
	}
	if diff := cmp.Diff(settled, w.Registrar(scenario.Web).Ledger); diff != "" {
		t.Errorf("with nothing new, the ledger changed:\n%s", diff)
	}

	w.Must(plugin.Signal(syscall.SIGSTOP))
	w.AddNode(3, size("5"))
	must(calls.NextMsg(time.Minute))
	w.Must(calls.Unsubscribe()) // or NATS would count it as a responder
	plugin.Kill()
	w.AwaitSet(w.LB, "plain", scenario.At(scenario.Port, 1, 2, 3))
	w.AwaitCondition(scenario.Web, "Ready=False HookFailed", `Weight hook "label-weight" failed`)
	w.AwaitSynced("other")
	w.DeleteNode(1)
	awaitWeights(w, "10.0.0.2:7")

	w.Contains(w.Lbreg("why", scenario.Name(2)), "the hook label-weight gave it the weight 7")
	w.Contains(w.Lbreg("replay"), "0 different, 0 unknown")
	w.Contains(w.Exec(w.Rig.Command(w.Context(), "plan", scenario.Web)).Stdout,
		"the plugin label-weight is not running")

	join(w, example("label-weight"))
	awaitWeights(w, "10.0.0.2:7 10.0.0.3:5")
	w.AwaitSynced(scenario.Web)
}

func TestIgnoredHooksLastAnswerSurvivesAColdStart(t *testing.T) {
	w := suite.World(t)
	w.Start()
	plugin := join(w, example("label-weight"))
	w.AddNode(1, size("3"))
	w.Register(scenario.Web, weighted(v1alpha1.Ignore))
	awaitWeights(w, "10.0.0.1:3")
	w.AwaitSynced(scenario.Web)
	plugin.Kill()
	w.Stop()
	w.Must(os.RemoveAll(w.Rig.DataDir()))

	w.EditNode(1, size("9"))
	w.AddNode(2, size("9"))
	w.Contains(w.Exec(w.Rig.Command(w.Context(), "plan")).Stdout,
		"the plugin label-weight could not be asked, because NATS is unavailable")
	w.Start()
	// The hook has given no answer for the new node, so that gets its peer's weight.
	awaitWeights(w, "10.0.0.1:3 10.0.0.2:3")
	w.AwaitCondition(scenario.Web, "Degraded=True HookFailed", "uses its last answers")
	w.AwaitSynced(scenario.Web)
}

func TestPlanTellsAHookThatItIsADryRun(t *testing.T) {
	w := suite.World(t)
	w.Start()
	join(w, example("label-weight"))
	calls := overhear(w)
	w.AddNode(1, size("3"))
	w.Register(scenario.Web, weighted(v1alpha1.Fail), func(s *scenario.Spec) { s.Suspend = true })
	w.Contains(w.Lbreg("plan"), "gave it the weight 3")
	w.Contains(string(must(calls.NextMsg(time.Minute)).Data), `"dryRun":true`)
}

// fromTheDocs returns the first block of code in a language.
func fromTheDocs(language string) string {
	page := must(os.ReadFile(inCheckout("docs/plugins.md")))
	return string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)[1])
}

func TestPluginInTheDocsBuildsElsewhereAndFreezes(t *testing.T) {
	w, dir := suite.World(t), t.TempDir()
	w.Must(os.WriteFile(filepath.Join(dir, "main.go"), []byte(fromTheDocs("go")), 0o600))
	build := exec.Command("sh", "-ec", fromTheDocs("sh"))
	build.Dir = dir
	build.Env = append(os.Environ(), "LBREG="+inCheckout("."), "GOPROXY=off", "GOSUMDB=off", "CGO_ENABLED=0")
	if result := w.Exec(build); result.Code != 0 {
		t.Fatalf("the commands in the docs failed: %+v", result)
	}
	freezeFor := func(d time.Duration) {
		window := strings.NewReplacer(
			"2027-11-26", "2020-01-01", "2027-11-30T00:00:00Z", time.Now().Add(d).Format(time.RFC3339))
		w.Kubectl("patch", "lbr", scenario.Web, "--type=merge", "--patch", window.Replace(fromTheDocs("yaml")))
	}
	w.Serve(2)
	join(w, filepath.Join(dir, "freeze"))
	freezeFor(time.Hour)
	w.AwaitSynced(scenario.Web)

	w.AddNode(3)
	w.AwaitCondition(scenario.Web, "Synced=False HeldByHook",
		"waits to add n3", "the hook freeze says: changes are frozen")
	w.AwaitCondition(scenario.Web, "Ready=True Synced")
	w.DeleteNode(1)
	w.AwaitNodes(2)

	freezeFor(2 * time.Second)
	w.AwaitNodes(2, 3)
	w.Contains(w.Lbreg("why", scenario.Name(3)), "the hook freeze allowed it, having said: changes are frozen")
	w.Contains(w.Lbreg("replay"), "0 different, 0 unknown")
}
