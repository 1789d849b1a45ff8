package judge_test

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
)

const (
	widget     = "example.com/v1 Widget"
	deployment = "apps/v1 Deployment"
	registrar  = "nodes.peppy-ratio.dev/v1alpha1 LBRegistrar"
)

// object is at generation 2. Its fields are YAML in flow style.
func object(t *testing.T, versionAndKind, fields string) *unstructured.Unstructured {
	t.Helper()
	var o unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &o.Object); err != nil {
		t.Fatal(err)
	}
	version, kind, _ := strings.Cut(versionAndKind, " ")
	o.SetAPIVersion(version)
	o.SetKind(kind)
	o.SetGeneration(2)
	return &o
}

func expect(t *testing.T, got judge.Verdict, state judge.State, says string) {
	t.Helper()
	if jsonPath := regexp.MustCompile(`[{\[@]|\b(status|spec)\.`); jsonPath.MatchString(got.Message) {
		t.Errorf("%q shows a JSONPath", got.Message)
	}
	if got.State != state || !strings.Contains(got.Message, says) {
		t.Errorf("got %+v, want %s with %q", got, state, says)
	}
}

func TestReadiness(t *testing.T) {
	const two = "spec: {replicas: 2}, status: {observedGeneration: 2, "
	for _, tc := range []struct {
		name, kind, fields string
		want               judge.State
		says               string
	}{
		{"a Ready condition", widget, `status: {conditions: [{type: Ready, status: "True"}]}`,
			judge.Ready, "Ready is True"},
		{"False is no failure, and outranks the phase", widget,
			`status: {phase: Running, conditions: [{type: Ready, status: "False", reason: Cold, message: warming up}]}`,
			judge.Waiting, "Ready is False (Cold): warming up"},
		{"Ready outranks Available", widget,
			`status: {conditions: [{type: Available, status: "True"}, {type: Ready, status: Unknown}]}`,
			judge.Waiting, "Ready is Unknown"},
		{"Reconciling outranks Ready", widget,
			`status: {conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}`,
			judge.Waiting, "Reconciling"},
		{"Stalled is a failure", widget, `status: {conditions: [{type: Stalled, status: "True", message: no quota}]}`,
			judge.Failed, "no quota"},
		{"an old status is not ready", widget, `status: {observedGeneration: 1, phase: Ready}`,
			judge.Waiting, "generation 2"},
		{"nor failed", widget, `status: {observedGeneration: 1, phase: Failed}`, judge.Waiting, "generation 2"},
		{"nor is an old condition", widget, `status: {phase: Ready, conditions: [{type: Ready, status: "True", ` +
			`observedGeneration: 1}, {type: Stalled, status: "True", observedGeneration: 1}]}`,
			judge.Waiting, "older generation"},
		{"a phase in any case", widget, `status: {state: READY}`, judge.Ready, "state is READY"},
		{"a failed phase", widget, `status: {phase: Error}`, judge.Failed, "Error"},
		{"an unknown phase", widget, `status: {phase: Mulling, health: green}`, judge.Waiting, "Mulling"},
		{"no status yet", widget, ``, judge.Waiting, "--rules"},
		{"a status of another shape", widget,
			`status: {observedGeneration: abc, conditions: [7, {type: 7}], phase: {}}`, judge.Waiting, "--rules"},
		{"being deleted", widget,
			`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [a/b]}, status: {phase: Ready}`,
			judge.Waiting, "a/b"},
		{"a kind with no status", "v1 ConfigMap", ``, judge.Ready, "it exists"},
		{"a Node with no status yet", "v1 Node", ``, judge.Waiting, ""},
		{"a complete Job", "batch/v1 Job", `status: {conditions: [{type: Complete, status: "True"}]}`, judge.Ready, ""},
		{"a failed Job", "batch/v1 Job",
			`status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`,
			judge.Failed, "BackoffLimitExceeded"},

		{"a Pod that runs but is not ready", "v1 Pod", `status: {phase: Running, conditions: [{type: Ready, status: ` +
			`"False"}], containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}`,
			judge.Waiting, "Ready is False: CrashLoopBackOff"},
		{"a Pod that waits for a balancer", "v1 Pod", `status: {phase: Running, conditions: [{type: Ready, status: "False"}, ` +
			`{type: lbreg.dev/serving, status: "False", message: it fails the health check}]}`,
			judge.Waiting, "lbreg.dev/serving is False: it fails the health check"},
		{"a ready Pod", "v1 Pod", `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`,
			judge.Ready, ""},
		{"a Pod that succeeded", "v1 Pod", `status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`,
			judge.Ready, "Succeeded"},
		{"a Pod that failed", "v1 Pod", `status: {phase: Failed, message: evicted}`, judge.Failed, "evicted"},
		{"a plain Service", "v1 Service", `spec: {type: ClusterIP}`, judge.Ready, ""},
		{"a Service with no balancer yet", "v1 Service", `spec: {type: LoadBalancer}, status: {loadBalancer: {}}`,
			judge.Waiting, "is missing"},
		{"a Service with a balancer", "v1 Service",
			`spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: lb.example}]}}`,
			judge.Ready, "lb.example"},
		{"another group's Service", "serving.knative.dev/v1 Service",
			`status: {conditions: [{type: Ready, status: "True"}]}`, judge.Ready, "Ready is True"},
		{"an Ingress with an address", "networking.k8s.io/v1 Ingress",
			`status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`, judge.Ready, "192.0.2.1"},
		{"a Deployment that is rolled out", deployment, two + `replicas: 2, updatedReplicas: 2, availableReplicas: 2}`,
			judge.Ready, ""},
		{"one with an old pod left", deployment, two + `replicas: 3, updatedReplicas: 2, availableReplicas: 2, ` +
			`conditions: [{type: Available, status: "True"}]}`, judge.Waiting, "the number of pods is 3, not 2"},
		{"one past its deadline", deployment,
			two + `conditions: [{type: Progressing, reason: ProgressDeadlineExceeded, message: too slow}]}`,
			judge.Failed, "too slow"},
		{"one that is scaled to zero", deployment, `spec: {replicas: 0}, status: {observedGeneration: 2}`,
			judge.Ready, ""},
		{"a StatefulSet with a pod to go", "apps/v1 StatefulSet",
			two + `replicas: 2, updatedReplicas: 2, readyReplicas: 1}`, judge.Waiting, "the number of ready pods is 1, not 2"},
		{"a ready ReplicaSet", "apps/v1 ReplicaSet", two + `availableReplicas: 2}`, judge.Ready, ""},
		{"a DaemonSet that no controller has seen", "apps/v1 DaemonSet", `status: {desiredNumberScheduled: 0}`,
			judge.Waiting, "its controller has seen is 0, not 2"},
		{"a ready DaemonSet", "apps/v1 DaemonSet",
			two + `desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 3}`, judge.Ready, ""},
		{"a registrar with another controller's phase", registrar, `status: {phase: READY}`, judge.Waiting, "missing"},
		{"a registrar with an old condition", registrar,
			`status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`, judge.Waiting, "missing"},
		{"a stalled registrar", registrar,
			`status: {conditions: [{type: Ready, status: "True"}, {type: Stalled, status: "True", message: held}]}`,
			judge.Failed, "held"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			expect(t, judge.Readiness(object(t, tc.kind, tc.fields), nil), tc.want, tc.says)
		})
	}
}

func TestOwnRules(t *testing.T) {
	rules, err := judge.Load(strings.NewReader(`
rules:
  - {kind: widget, jsonPath: '{.status.parts[*].ok}', ready: ["True"], pending: ["False"]}
  - {kind: Widget, jsonPath: '{.status.mood}', failed: [sour]}
  - {kind: Widget, group: other.example, jsonPath: '{.status.never}', ready: [so]}
---
rules:
  - {kind: Deployment, jsonPath: '{.status.readyReplicas}', equals: '{.spec.enough}'}
  - {kind: Secret, jsonPath: '{.type[0]}', ready: [x]}
  - {kind: ConfigMap, jsonPath: '{.data.state}', done: [over]}
`))
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		name, kind, fields string
		want               judge.State
		says               string
	}{
		{"every value is ready", widget, `status: {parts: [{ok: true}, {ok: true}]}`, judge.Ready, ""},
		{"one is not", widget, `status: {parts: [{ok: true}, {ok: false}]}`, judge.Waiting,
			"parts ok is true, false, not True"},
		{"a later rule fails while an earlier one is pending", widget, `status: {mood: sour}`, judge.Failed, "sour"},
		{"null is missing, whatever the conventions say", widget, `status: {phase: Ready, parts: [{ok: null}]}`,
			judge.Waiting, "is missing"},
		{"the generation still counts", widget, `status: {observedGeneration: 1, parts: [{ok: true}]}`,
			judge.Waiting, "generation 2"},
		{"they replace the built-in ones", deployment, `spec: {replicas: 9, enough: 1}, status: {readyReplicas: 1}`,
			judge.Ready, ""},
		{"two missing values are not equal", deployment, ``, judge.Waiting, "ready replicas is 0, and spec enough is missing"},
		{"a path that does not fit the object", "v1 Secret", `type: Opaque`, judge.Waiting, "cannot be read"},
		{"rules that only end early do not default to ready", "v1 ConfigMap", ``, judge.Waiting, "no rule"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			expect(t, judge.Readiness(object(t, tc.kind, tc.fields), rules), tc.want, tc.says)
		})
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	const rule = "rules:\n- kind: Widget\n  jsonPath: '{.a}'\n  "
	for file, want := range map[string]string{
		"":                                     "holds no rule",
		"- kind: Widget":                       `one key, "rules"`,
		"rules: [":                             "document 1",
		rule + "pending: [a]":                  "rule 1: it decides nothing",
		rule + "redy: [a]":                     `unknown field "redy"`,
		rule + "ready: [yes]":                  "put each in quotes",
		rule + "ready: [null]":                 "leave none empty",
		rule + "ready: a":                      "is no list",
		rule + "ready: [a]\n  failed: [A]":     "under failed and in another list",
		rule + "ready: [a]\n  equals: '{.b}'":  "both ready and equals",
		rule + "equals: .b":                    "put it in braces",
		rule + "equals: {.b}":                  "put it in braces and quotes",
		rule + "equals: '{.b[}'":               "unterminated array",
		"rules: [{kind: Widget, ready: [a]}]":  "jsonPath is missing",
		"rules: [{kind: widgets.example.com}]": "give the kind alone",
	} {
		if _, err := judge.Load(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestCondition(t *testing.T) {
	for _, tc := range []struct {
		name, status string
		want         judge.State
		says         string
	}{
		{"true", `conditions: [{type: Drained, status: "True"}]`, "Drained", ""},
		{"true, though stalled", `conditions: [{type: Drained, status: "True"}, {type: Stalled, status: "True"}]`,
			"Drained", ""},
		{"true of an older generation", `observedGeneration: 1, conditions: [{type: Drained, status: "True"}]`,
			judge.Waiting, "generation 2"},
		{"false", `phase: Draining, conditions: [{type: Drained, status: "False"}]`, judge.Waiting,
			"phase Draining; Drained is False"},
		{"absent", `conditions: [{type: Ready, status: "True"}]`, judge.Waiting, "no condition Drained"},
		{"stalled", `conditions: [{type: Stalled, status: "True", message: gate}]`, judge.Failed, "gate"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			expect(t, judge.Condition(object(t, widget, "status: {"+tc.status+"}"), "Drained"), tc.want, tc.says)
		})
	}
}
