package manifest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/internal/cli/manifest"
)

const web = `{apiVersion: nodes.peppy-ratio.dev/v1alpha1, kind: LBRegistrar, metadata: {name: web},
  spec: {loadBalancerId: ocid1.loadbalancer.oc1.eu-1.a, oci: {auth: InstancePrincipal},
    backendSetName: http, port: 80}}`

func edited(from, to string) string { return strings.Replace(web, from, to, 1) }

func TestLoadFindsTheRegistrars(t *testing.T) {
	const other = "{apiVersion: v1, kind: ConfigMap, data: {port: any}}"
	api := edited("name: web", "name: api")
	stored := edited("{name: web},", "{name: web, uid: u, generation: 2}, status: {phase: READY},")
	for name, input := range map[string]string{
		"documents":         web + "\n---\n" + api,
		"among other kinds": other + "\n---\n" + web + "\n---\n" + api,
		"a list":            "{apiVersion: v1, kind: List, items: [" + web + ", " + other + ", " + api + "]}",
		"from kubectl get":  stored + "\n---\n" + api,
	} {
		registrars, err := manifest.Load([]string{"-"}, strings.NewReader(input))
		var names []string
		for _, r := range registrars {
			names = append(names, r.Name)
		}
		if err != nil || !slices.Equal(names, []string{"web", "api"}) {
			t.Errorf("%s: got %q, %v", name, names, err)
		}
	}
}

func TestLoadNamesTheMistake(t *testing.T) {
	for input, want := range map[string]string{
		"":                                                   "no object of kind LBRegistrar",
		"just some text":                                     "not a Kubernetes object",
		"---\n# a note\n---\ntext":                           "document 2: it is not",
		web + "\n---\n" + web:                                `"web" is defined twice`,
		edited("LBRegistrar", "LbRegist"):                    "write apiVersion",
		edited("v1alpha1", "v1"):                             "write apiVersion",
		edited("name: web", "name: Web"):                     "metadata.name",
		edited("loadBalancerId", "loadBalancerID"):           `unknown field "spec.loadBalancerID"`,
		edited("port: 80", `port: "80"`):                     "spec.port is a string: give a whole number",
		edited("port: 80", "port: 1.5"):                      "spec.port is 1.5: give a whole number",
		edited("port: 80", "port: 80, dryRun: 1"):            "spec.dryRun is a number: give true or false",
		edited("port: 80", "port: 80, drain: 60s"):           "spec.drain is a string: give a map",
		edited("port: 80", "port: 80, skipPhases: Ready"):    "spec.skipPhases is a string: give a list",
		edited("port: 80", "port: 65616"):                    "1 to 65535",
		edited("port: 80", "port: 80, weight: 101"):          "give 1 to 100",
		edited("port: 80", "port: 80, ownership: exclusive"): "Shared or Exclusive",
		edited("port: 80", "port: 80, drain: {timeout: 1d}"): `"1d"`,
		edited("backendSetName: http,", ""):                  "need a set",
		edited("InstancePrincipal", "APIKey"):                "choose one identity",
	} {
		_, err := manifest.Load([]string{"-"}, strings.NewReader(input))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\ngot %v, want an error with %q", input, err, want)
		}
	}
}
