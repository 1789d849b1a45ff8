package helm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// documented returns the first group of an expression in docs/install.md.
func documented(t *testing.T, expression string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/install.md")
	check.NoError(t, err)
	match := regexp.MustCompile(expression).FindSubmatch(page)
	if match == nil {
		t.Fatalf("docs/install.md has nothing like %s", expression)
	}
	return string(match[1])
}

func uninstallSelector(t *testing.T) string {
	t.Helper()
	return "--selector=" + documented(t, `kubectl delete -k deploy/standalone -l '(.*)'`)
}

// overlay writes a kustomization into a new folder, beside which lbreg is the checkout.
func overlay(t *testing.T, kustomization string) string {
	t.Helper()
	root, err := filepath.Abs("../..")
	check.NoError(t, err)
	dir := filepath.Join(t.TempDir(), "overlay")
	check.NoError(t, os.Mkdir(dir, 0o750))
	check.NoError(t, os.Symlink(root, filepath.Join(dir, "..", "lbreg")))
	check.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return dir
}

// stay fails if an object is gone, or is being deleted.
func stay(t *testing.T, i *install.Install, namespace string, objects ...string) {
	t.Helper()
	for _, object := range objects {
		if since := i.Ctl("get", object, "-n", namespace, "-o=jsonpath={.metadata.deletionTimestamp}"); since != "" {
			t.Errorf("%s is being deleted", object)
		}
	}
}

func TestTheOverlayLeavesTheUsersNamespaceAlone(t *testing.T) {
	t.Parallel()
	i := install.New(t)
	i.Ctl("apply", "--server-side", "--filename", i.KnativeCRD())
	i.Must(i.AwaitCRDs(t.Context()))
	i.Must(i.PutSecret(t.Context(), "edge", "gateway", nil))
	before := i.Ctl("get", "namespace/edge", "--output=yaml")

	dir := overlay(t, documented(t, "(?s)```yaml\n(resources: .*?)```"))
	built := kustomize(t, dir)
	for part, want := range map[string]int{
		"image: registry.example.com/lbreg:v1": 4, "tls://nats.example.com:4222": 1, "name: lbreg-settings-": 5,
		"namespace: lbreg-system": 0, "kind: StatefulSet": 0,
	} {
		if got := strings.Count(built, part); got != want {
			t.Errorf("the overlay has %q %d times, want %d", part, got, want)
		}
	}
	i.Ctl("apply", "--server-side", "--kustomize", dir)
	// Restricted Pod Security would refuse this pod.
	i.Ctl("run", "gateway", "--namespace=edge", "--image=gateway")
	i.Ctl("delete", "--wait=false", "--kustomize", dir)
	if after := i.Ctl("get", "namespace/edge", "--output=yaml"); after != before {
		t.Errorf("the namespace went from\n%s\nto\n%s", before, after)
	}
}

func TestAnUpgradeFromTheReleasePrunesNoData(t *testing.T) {
	t.Parallel()
	i := install.New(t)
	// The second is an overlay as the release showed it, which renames the Namespace.
	for _, namespace := range []string{rig.Namespace, "edge"} {
		apply := func(base string) string {
			dir := overlay(t, fmt.Sprintf("{namespace: %[1]s, resources: [../lbreg/%[2]s], labels: [{pairs: {set: %[1]s}}]}",
				namespace, base))
			return i.Ctl("apply", "--kustomize", dir, "--namespace", namespace, "--prune", "--selector=set="+namespace,
				"--prune-allowlist=core/v1/Namespace", "--prune-allowlist=core/v1/PersistentVolumeClaim")
		}
		apply("test/helm/testdata/released")
		if printed := apply("deploy/standalone"); strings.Contains(printed, "pruned") {
			t.Error(printed)
		}
		stay(t, i, namespace, "namespace/"+namespace, "pvc/lbreg")
		i.Ctl("run", "gateway", "--namespace", namespace, "--image=gateway")
	}
}

// Flux and Argo CD prune what has left the manifests, unless its annotations forbid it.
func TestFluxAndArgoCDAreToldToKeepData(t *testing.T) {
	t.Parallel()
	for _, base := range []string{"standalone", "knative", "knative/lbreg"} {
		objects := parse(t, kustomize(t, deploy+"/"+base))
		if objects["Namespace/lbreg-system"] == nil {
			t.Errorf("the Namespace has left deploy/%s, so an upgrade from the release would prune it", base)
		}
		for name, object := range objects {
			holdsData := regexp.MustCompile(`^(Namespace|PersistentVolumeClaim|CustomResourceDefinition)/`).
				MatchString(name) && !strings.Contains(name, "lbholds")
			annotations := object.GetAnnotations()
			for keeper, keeps := range map[string]bool{
				"the uninstall": object.GetLabels()["lbreg.dev/keep"] == "true",
				"Flux":          annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled",
				"Argo CD":       annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false",
			} {
				if keeps != holdsData {
					t.Errorf("in deploy/%s, %s keeps %s: %t", base, keeper, name, keeps)
				}
			}
		}
	}
}
