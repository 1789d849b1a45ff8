package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestANumberForADurationGetsAHint(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{})
	const registrar = "{apiVersion: nodes.peppy-ratio.dev/v1alpha1, kind: LBRegistrar, metadata: {name: web}, " +
		`spec: {backendSetName: web, port: 80, haproxy: {instances: [{name: a, address: "unix:///a"}]}}}`
	cases := map[string]string{
		"spec.drain.timeout":                  "drain: {timeout: %s}",
		"spec.stalledAfter":                   "stalledAfter: %s",
		"spec.haproxy.checkInterval":          "haproxy: {checkInterval: %s}",
		"spec.readinessGates[*].stabilizeFor": "readinessGates: [{name: a, jsonPath: '{.metadata.labels.a}', ready: [b], stabilizeFor: %s}]",
	}
	for path, kind := range manifest.Fields(reflect.TypeFor[v1alpha1.LBRegistrar]()) {
		if kind != reflect.TypeFor[metav1.Duration]() || !strings.HasPrefix(path, "spec.") {
			continue
		}
		if cases[path] == "" {
			t.Fatalf("add a case for %s", path)
		}
		for value, hint := range map[string]string{"60": "60s", `"90"`: "90s", "2d": "60s", "30 seconds": "60s", "500ms": "", "-1s": "60s", "1m30s": ""} {
			document, err := jsonpatch.MergePatch(asJSON(t, registrar), asJSON(t, "spec: {"+fmt.Sprintf(cases[path], value)+"}"))
			check.NoError(t, err)
			_, ours := manifest.Load([]string{"-"}, bytes.NewReader(document))
			theirs := cluster.Client.Discovery().RESTClient().Patch(types.ApplyPatchType).
				AbsPath("/apis", v1alpha1.GroupVersion.String(), "lbregistrars/web").
				Param("dryRun", "All").Param("fieldManager", "test").Body(document).Do(t.Context()).Error()
			if hint == "" {
				check.NoError(t, errors.Join(ours, theirs))
			} else if got := fmt.Sprint(ours); !strings.Contains(got, path) || !strings.Contains(got, hint) ||
				!strings.Contains(fmt.Sprint(theirs), "a duration with a unit, such as") {
				t.Errorf("%s: %s: Load says %v, and the API server %v", path, value, ours, theirs)
			}
		}
	}
}

// Older API servers ignore the maxLength of an int-or-string. Without it, this one estimates as they do.
func TestTheDurationsRulesAreCheapEnoughForOlderServers(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{WithoutCRDs: true})
	crd, err := os.ReadFile("../../../deploy/crds/nodes.peppy-ratio.dev_lbregistrars.yaml")
	check.NoError(t, err)
	limit := regexp.MustCompile(` +maxLength: \d+\n((?: +pattern: .*\n)? +x-kubernetes-int-or-string)`)
	if !limit.Match(crd) {
		t.Fatal("no duration was found")
	}
	create := cluster.KubectlCommand(t.Context(), "create", "--filename=-")
	create.Stdin = bytes.NewReader(limit.ReplaceAll(crd, []byte("$1")))
	if output, err := create.CombinedOutput(); err != nil {
		t.Errorf("%s", output)
	}
}

func asJSON(t *testing.T, document string) []byte {
	data, err := yaml.YAMLToJSON([]byte(document))
	check.NoError(t, err)
	return data
}

// There is a valid and an invalid case for each rule that Load repeats.
func TestLoadAgreesWithTheCRD(t *testing.T) {
	api := sandbox.New(t, sandbox.Options{}).Client.Discovery().RESTClient()
	const notOCI = "loadBalancerId: null, oci: null, "
	for valid, cases := range map[bool][]string{
		true: {
			"port: 65535, weight: 100", "port: null, nodePort: 1", "oci: {auth: WorkloadIdentity}",
			notOCI + "plugin: {name: a}", notOCI + `haproxy: {instances: [{name: a, address: "unix:///a"}]}`,
			"port: null, backendSetName: null, services: [{name: a, namespace: b, port: 80, backendSetName: c}]",
			"minBackends: 0, maxBackends: 1", "minBackends: 2, maxBackends: 2", "drain: {timeout: 0s}",
			"addressType: ExternalIP, ipFamily: IPv6, ownership: Exclusive, deletionPolicy: Deregister",
			"skipPhases: [Ready, Healthy]",
			"addressType: InternalIP, ipFamily: IPv4, ownership: Shared, deletionPolicy: Retain",
			"hooks: [{name: a, type: Weight, failurePolicy: Fail}, {name: a, type: Removal, failurePolicy: Ignore}, " +
				"{name: a, type: Write, timeoutSeconds: 2}]",
		},
		false: {
			"port: 65536", "port: null", "weight: 101", "weight: -1", "backendSetName: null", "oci: null",
			"oci: {auth: APIKey}",
			notOCI + "port: 80", "plugin: {name: a}", notOCI + "haproxy: {instances: []}",
			"service: {name: a, port: 80}",
			"minBackends: -1", "maxBackends: 0", "minBackends: 3, maxBackends: 2", "drain: {timeout: -1s}",
			"addressType: Hostname", "ipFamily: ipv4", "ownership: shared", "deletionPolicy: Delete",
			"skipPhases: [Registered]",
			"hooks: [{name: a}]", "hooks: [{name: a, type: Read}]",
			"hooks: [{name: a, type: Write, failurePolicy: Retry}]",
			"hooks: [{name: a, type: Write, timeoutSeconds: 4}, {name: b, type: Write}]",
		},
	} {
		for _, fields := range cases {
			document, err := jsonpatch.MergePatch(asJSON(t, web), asJSON(t, "spec: {"+fields+"}"))
			check.NoError(t, err)
			_, ours := manifest.Load([]string{"-"}, strings.NewReader(string(document)))
			theirs := api.Post().AbsPath("/apis", v1alpha1.GroupVersion.String(), "lbregistrars").
				Param("dryRun", "All").SetHeader("Content-Type", "application/json").
				Body(document).Do(t.Context()).Error()
			if (ours == nil) != valid || (theirs == nil) != valid {
				t.Errorf("%s: want valid to be %t; Load says %v, and the API server %v", fields, valid, ours, theirs)
			}
		}
	}
}
