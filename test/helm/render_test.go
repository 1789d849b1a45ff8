package helm_test

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestTheChartInstallsWhatTheBasesDo(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"standalone", "knative"} {
		t.Run(layout, func(t *testing.T) {
			built := kustomize(t, deploy+"/"+layout)
			built = regexp.MustCompile(`lbreg-settings-\w+`).ReplaceAllString(built, "lbreg-settings")
			// The chart's pods wait for the CA, which its Job makes.
			built = regexp.MustCompile(`optional: true\s+(secretName: lbreg-nats-tls)`).ReplaceAllString(built, "$1")
			want := parse(t, built)
			delete(want, "Namespace/lbreg-system")

			rendered, err := template(t, "{image: lbreg, layout: "+layout+"}", "--no-hooks")
			check.NoError(t, err)
			rendered = regexp.MustCompile(`(?m)^ +(checksum/settings|helm.sh/resource-policy): .*\n`).
				ReplaceAllString(rendered, "")
			got := parse(t, rendered)
			maps.DeleteFunc(got, func(name string, _ *unstructured.Unstructured) bool {
				return strings.Contains(name, "/lbreg-credentials")
			})
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("run make generate, or correct the templates (-base +chart):\n%s", diff)
			}
		})
	}
}

// Argo CD renders the chart again for each sync, and has no cluster to look anything up in.
func TestEachRenderingIsTheSameAndHasNoSecret(t *testing.T) {
	t.Parallel()
	first, err := template(t, "{image: lbreg, layout: knative}")
	check.NoError(t, err)
	second, err := template(t, "{image: lbreg, layout: knative}")
	check.NoError(t, err)
	if diff := cmp.Diff(first, second); diff != "" {
		t.Error(diff)
	}
	for name, object := range parse(t, first) {
		if object.GetKind() == "Secret" {
			t.Errorf("the chart has %s", name)
		}
	}
}

func TestLint(t *testing.T) {
	t.Parallel()
	if printed, err := output(helmCommand(t, "lint", "--strict", chart, "--values=testdata/values.yaml")); err != nil {
		t.Error(printed, err)
	}
}

func TestValues(t *testing.T) {
	t.Parallel()
	const (
		pod, absent = ".spec.template.spec", "(absent)"
		container   = pod + ".containers[0]"
		external    = "externalNATS: {url: 'tls://nats:4222', replicas: 1, credentialsSecret: login, caSecret: ca}"
	)
	everything, err := os.ReadFile("testdata/values.yaml")
	check.NoError(t, err)
	alerts, err := os.ReadFile(deploy + "/monitoring/alerts.yaml")
	check.NoError(t, err)
	dashboard, err := os.ReadFile(deploy + "/monitoring/dashboard.json")
	check.NoError(t, err)
	var rules unstructured.Unstructured
	check.NoError(t, yaml.Unmarshal(alerts, &rules.Object))

	type field struct{ object, path, want string }
	for name, c := range map[string]struct {
		values string
		fields []field
	}{
		"standalone with every value": {string(everything), []field{
			{"Deployment/lbreg", pod + ".containers[*].image", "registry.example.com/lbreg:v1 plugin"},
			{"Deployment/lbreg-2", pod + ".containers[*].image", "registry.example.com/lbreg:v1 plugin"},
			{"Deployment/lbreg-2", container + ".resources.*.memory", "1Gi 1Gi"},
			{"Deployment/lbreg-2", container + ".resources.requests.cpu", "50m"},
			{"Deployment/lbreg-2", pod + "['nodeSelector','priorityClassName']", `{"pool":"system"} system-cluster-critical`},
			{"Deployment/lbreg-2", ".spec.template.metadata.annotations.team", "edge"},
			{"Job/lbreg-cleanup", pod + ".tolerations[*].key", "dedicated"},
			{"Job/lbreg-cleanup", pod + ".imagePullSecrets[*].name", "registry"},
			{"PersistentVolumeClaim/lbreg-2", ".spec..['storageClassName']", "fast"},
			{"PersistentVolumeClaim/lbreg-2", ".spec.resources.requests.storage", "5Gi"},
			{"ConfigMap/lbreg-settings", ".data.LBREG_HISTORY_MAX_MIB", "1000000"},
			{"ConfigMap/lbreg-settings", ".data.NO_PROXY", "a,b: {{ c }}"},
			{"RoleBinding/lbreg-secret-reader", ".metadata.namespace", "default"},
			{"RoleBinding/lbreg-secret-reader", ".subjects[*].namespace", "007 007"},
			{"ClusterRoleBinding/lbreg-bridge", ".subjects[*].namespace", "007"},
			{"PodMonitor/lbreg", ".metadata['namespace','labels']", `007 {"release":"prometheus"}`},
			{"PrometheusRule/lbreg", ".spec.groups", lookUp(t, &rules, ".groups")},
			{"ConfigMap/lbreg-dashboard", `.data.lbreg\.json`, string(dashboard)},
		}},
		"knative with every value": {string(everything) + "layout: knative", []field{
			{"Service/lbreg-reconcile", pod + ".containers[*].image", "registry.example.com/lbreg:v1"},
			{"Service/lbreg-reconcile", container + ".resources.limits.memory", "300Mi"},
			{"Service/lbreg-reconcile", `..annotations.autoscaling\.knative\.dev/min-scale`, "1"},
			{"Service/lbreg-reconcile", pod + "['nodeSelector','tolerations','priorityClassName']", ""},
			{"StatefulSet/lbreg-nats", container + ".image", "registry.example.com/nats:2"},
			{"StatefulSet/lbreg-nats", container + ".resources.limits.memory", "2Gi"},
			{"StatefulSet/lbreg-nats", pod + ".nodeSelector.pool", "system"},
			{"StatefulSet/lbreg-nats", "..storageClassName", "fast"},
		}},
		"standalone with no volumes": {"storage: {persistent: false}", []field{
			{"PersistentVolumeClaim/lbreg", "", absent},
			{"Deployment/lbreg-2", pod + ".volumes", `[{"emptyDir":{},"name":"data"}]`},
			{"Deployment/lbreg-2", pod + ".affinity.podAffinity", ""},
		}},
		"knative with no volumes": {"{layout: knative, storage: {persistent: false}}", []field{
			{"StatefulSet/lbreg-nats", ".spec.volumeClaimTemplates", ""},
			{"StatefulSet/lbreg-nats", pod + `.volumes[?(@.name=="data")].emptyDir`, "{}"},
		}},
		"standalone with an external NATS": {external, []field{
			{"PersistentVolumeClaim/lbreg", "", absent},
			{"ConfigMap/lbreg-settings", ".data['LBREG_NATS_URL','LBREG_NATS_REPLICAS','LBREG_PEERS']", "tls://nats:4222 1"},
			{"Deployment/lbreg", container + ".ports[*].name", "ops admission"},
			{"Deployment/lbreg", pod + ".volumes[*].name", "data nats-ca"},
		}},
		"knative with an external NATS": {"layout: knative\n" + external, []field{
			{"StatefulSet/lbreg-nats", "", absent},
			{"ServiceAccount/lbreg-credentials", "", absent},
			{"Service/lbreg-status", container + ".env..secretKeyRef.name", "login login"},
			{"Service/lbreg-status", pod + ".volumes..secretName", "ca"},
			{"Service/lbreg-nodeevents", container + ".env", ""},
		}},
		"knative with a user for each component": {"{layout: knative, externalNATS: {url: 'nats://nats'}}", []field{
			{"Service/lbreg-status", container + ".env..secretKeyRef.name", "lbreg-nats-status lbreg-nats-status"},
			{"ConfigMap/lbreg-settings", ".data.LBREG_NATS_CA_FILE", ""},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			// YAML would take this namespace for a number.
			rendered, err := template(t, c.values, "--set=image=registry.example.com/lbreg:v1", "--namespace=007")
			check.NoError(t, err)
			if line := regexp.MustCompile(`.*lbreg-system.*`).FindString(rendered); strings.Contains(line, "namespace:") {
				t.Errorf("the default namespace is left in %q", line)
			}
			objects := parse(t, rendered)
			for _, f := range c.fields {
				got := absent
				if object, ok := objects[f.object]; ok {
					got = lookUp(t, object, f.path)
				}
				if got != f.want {
					t.Errorf("%s %s is %q, want %q", f.object, f.path, got, f.want)
				}
			}
		})
	}
}

func lookUp(t *testing.T, object *unstructured.Unstructured, path string) string {
	t.Helper()
	query := jsonpath.New(path).AllowMissingKeys(true)
	check.NoError(t, query.Parse("{"+path+"}"))
	var found strings.Builder
	check.NoError(t, query.Execute(&found, object.Object))
	return found.String()
}

func TestBadValuesNameTheirCause(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"{}":                                               "make push IMAGE=",
		"{image: {repository: a}}":                         "/image",
		"{image: a, layout: Knative}":                      "'standalone', 'knative'",
		"{image: a, replicas: 3}":                          "'replicas' not allowed",
		"{image: a, storage: {size: 2}}":                   "/storage/size",
		"{image: a, secretNamespaces: [A_b]}":              "/secretNamespaces/0",
		"{image: a, settings: {LBREG_NATS_PASSWORD: b}}":   "use externalNATS.credentialsSecret",
		"{image: a, externalNATS: {url: 'nats://b:c@d'}}":  "use externalNATS.credentialsSecret",
		"{image: a, externalNATS: {credentialsSecret: b}}": "set externalNATS.url",
	} {
		if _, err := template(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error with %q", values, err, want)
		}
	}
	if _, err := template(t, "image: a", "--kube-version=1.29.9"); err == nil || !strings.Contains(err.Error(), "1.30") {
		t.Errorf("Kubernetes 1.29 gave %v", err)
	}
}
