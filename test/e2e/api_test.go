package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/internal/projection"
	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/ocisim"
)

const (
	examplesDir = "../../examples/registrars"
)

// ruleMessages returns the message of every CEL rule in the CRDs.
func ruleMessages(w *World) (messages []string) {
	crds := w.Kubectl("get", "customresourcedefinitions", "--output=json")
	for _, match := range regexp.MustCompile(`"message": (".*"),\s+"rule":`).FindAllStringSubmatch(crds, -1) {
		var message string
		w.Must(json.Unmarshal([]byte(match[1]), &message))
		messages = append(messages, message)
	}
	return messages
}

func TestEveryRuleRefusesWithItsMessage(t *testing.T) {
	w := suite.World(t)
	var refusals []string
	refused := func(input string, err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", input, err, want)
		}
		refusals = append(refusals, fmt.Sprint(err))
	}
	specPatch := func(fields string) []byte {
		patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
		w.Must(err)
		return patch
	}

	const haproxy = `loadBalancerId: null, apiKey: null, haproxy: `
	const socket = `instances: [{name: a, address: "unix:///a"}]`
	valid, err := json.Marshal(w.NewRegistrar(Web))
	w.Must(err)
	for fields, want := range map[string]string{
		`loadBalancerId: null, apiKey: null`:              "name exactly one provider",
		`haproxy: {` + socket + `}`:                       "name exactly one provider",
		`apiKey: null`:                                    "choose one identity",
		`oci: {auth: InstancePrincipal}`:                  "choose one identity",
		`loadBalancerId: null, haproxy: {` + socket + `}`: "for OCI only",
		`service: {namespace: a, name: b, port: 80, targetType: Pod, useHealthCheckNodePort: true}`: "a pod has no healthCheckNodePort",
		`port: null`:                     "need a port",
		`backendSetName: null`:           "need a set",
		`minBackends: 3, maxBackends: 2`: "minBackends is above maxBackends",
		`loadBalancerId: ocid1.instance.oc1.eu-frankfurt-1.a`:     "ocid1.loadbalancer.",
		`loadBalancerId: ocid1.loadbalancer.oc1.eu-1.a/../b`:      "ocid1.loadbalancer.",
		`backendSetName: a/b`:                                     "the set's name",
		`backendSetName: ".."`:                                    "the set's name",
		`apiKey: {region: example.com}`:                           "no dot",
		`apiKey: {user: me}`:                                      "ocid1.user.",
		`apiKey: {tenancy: ours}`:                                 "ocid1.tenancy.",
		`oci: {region: example.com}`:                              "no dot",
		`skipPhases: [Registered]`:                                "only Ready and Healthy",
		`drain: {timeout: -5s}`:                                   "a duration with a unit",
		`drain: {taints: ["a=b:NoSchedule"]}`:                     "key alone",
		`stalledAfter: -1m`:                                       "a duration with a unit",
		haproxy + `{` + socket + `, checkInterval: -1s}`:          "a duration with a unit",
		haproxy + `{instances: [{name: a, address: "a:1"}]}`:      "set tls",
		haproxy + `{instances: [{name: a, address: "unix://a"}]}`: "unix:///path/to/socket or host:port",

		haproxy + `{instances: [{name: a, address: "unix:///a"}, {name: b, address: "unix:///a"}]}`: "the same address",

		`loadBalancerId: null, apiKey: null, plugin: {name: a.b}`: "the plugin's name",
		`hooks: [{name: a, type: Write, timeoutSeconds: 3}, ` +
			`{name: b, type: Write, timeoutSeconds: 3}]`: "add up to more",
		`nodeSelector: {matchExpressions: [{key: a, operator: In}]}`:           "each expression needs",
		`services: [{name: a, namespace: b, port: 80, backendSetName: a/b}]`:   "the set's name",
		`readinessGates: [{name: a, jsonPath: "{.spec.podCIDR}", ready: [a]}]`: "must be in braces",
		`readinessGates: [{name: a, jsonPath: "{.metadata.labels.a}", ready: [a], ` +
			`stabilizeFor: "-1s"}]`: "a duration with a unit",
	} {
		edited, err := jsonpatch.MergePatch(valid, specPatch(fields))
		w.Must(err)
		r := &v1alpha1.LBRegistrar{}
		w.Must(json.Unmarshal(edited, r))
		_, err = w.Kube.Registrars.Create(w.Context(), r, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		refused(fields, err, want)
	}

	w.Register(Web)
	_, err = w.Kube.Registrars.Patch(w.Context(), Web, types.MergePatchType, specPatch(haproxy+`{`+socket+`}`),
		metav1.PatchOptions{})
	refused("another provider", err, "the provider cannot change")
	_, err = w.Kube.NodeCleans.Create(w.Context(), projection.NewRecord(Name(1), "uid", nil), metav1.CreateOptions{})
	w.Must(err)
	for fields, want := range map[string]string{
		`nodeUID: another`: "nodeUID cannot change",
		`retry: {requestedAt: "2020-01-01T00:00:00.000000Z", phase: Clean}`: "must be Selected, Ready",
	} {
		_, err = w.Kube.NodeCleans.Patch(w.Context(), Name(1), types.MergePatchType, specPatch(fields),
			metav1.PatchOptions{})
		refused(fields, err, want)
	}

	messages := ruleMessages(w)
	if len(messages) == 0 {
		t.Fatal("found no rules in the CRDs")
	}
	for _, message := range messages {
		if !slices.ContainsFunc(refusals, func(refusal string) bool { return strings.Contains(refusal, message) }) {
			t.Errorf("no case meets the rule %q", message)
		}
	}
}

func TestExamplesAreAcceptedByTheClusterAndByPlan(t *testing.T) {
	w := suite.World(t)
	files, err := os.ReadDir(examplesDir)
	w.Must(err)
	var paths []string
	for _, file := range files {
		paths = append(paths, examplesDir+"/"+file.Name())
	}
	examples, err := manifest.Load(paths, nil)
	w.Must(err)
	w.Kubectl("apply", "--server-side", "--filename="+examplesDir)
	if stored, _, err := w.Kube.ListRegistrars(w.Context()); err != nil || len(stored) != len(examples) {
		t.Errorf("the cluster has %d of %d examples: %v", len(stored), len(examples), err)
	}
}

func TestKubectlIsEnoughToFollowARegistrar(t *testing.T) {
	w := suite.World(t)
	w.Contains(w.Kubectl("api-resources", "--categories=lbreg"), "lbregistrars lbr", "nodecleans ncl")
	w.Contains(w.Kubectl("explain", "lbr.spec.drain"), "timeout", "The default is 60s")
	w.Contains(w.Kubectl("explain", "ncl.spec.drain"), "keepRegistered", "lbreg resume")

	w.AddNode(1)
	w.Register(Web, func(s *Spec) { s.BackendSetName = "wbe" })
	if generation := w.Registrar(Web).Status.ObservedGeneration; generation != -1 {
		t.Errorf("observedGeneration is %d, so kstatus would call it current before lbreg has seen it", generation)
	}
	w.Start()
	w.Kubectl("wait", "--for=condition=Ready=False", "lbr/"+Web)
	w.AwaitEvent(Web, "Warning SetNotFound")
	w.Contains(w.Kubectl("describe", "lbr", Web), `no backend set "wbe" (it has `, "web): create it, or correct",
		"Warning SetNotFound")

	w.Edit(Web, On(w.LB, Web))
	w.Kubectl("wait", "--for=condition=Ready", "lbr/"+Web, "ncl/"+Name(1))
	w.Contains(w.Kubectl("get", "lbreg"), "PHASE READY BACKENDS HEALTHY DRAINING REASON",
		"web READY True 1 1 0 Synced", "n1 10.0.0.1 Healthy Serving")
}

func TestEventsAreFew(t *testing.T) {
	w := suite.World(t)
	w.Serve(10)
	lift := w.LB.FailWork(ocisim.Always, ocisim.InternalError, "Try later")
	w.AddNode(11)
	for attempt := 2; attempt <= 5; attempt++ {
		w.AwaitWrites(w.LB, attempt)
		w.AwaitCondition(Web, "Ready=False WriteFailed")
		w.RequestSync(Web)
	}
	lift()
	w.RequestSync(Web)
	w.AwaitSynced(Web)
	w.Stop() // the last of them is created by now

	var kinds []string
	for _, e := range w.Events(Web) {
		kind, _, _ := strings.Cut(e, ":")
		kinds = append(kinds, kind)
	}
	slices.Sort(kinds)
	if want := []string{
		"Normal BackendsChanged", "Normal BackendsChanged", "Normal Synced", "Normal Synced", "Warning WriteFailed",
	}; !slices.Equal(kinds, want) {
		t.Errorf("got %q, want %q", w.Events(Web), want)
	}
	if events := w.Events(Name(11)); len(events) > 0 {
		t.Errorf("a node that joined has the Events %q", events)
	}
}
