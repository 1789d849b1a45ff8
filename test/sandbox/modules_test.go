package sandbox_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// One module at another version makes a first build compile all that imports it twice, such as client-go.
func TestTheToolsShareLbregsCompiledPackages(t *testing.T) {
	t.Parallel()
	check.Integration(t)
	ours := modules(t, "../..", "./cmd/lbreg")
	for dir, pattern := range map[string]string{"../controlplane": "./...", "../helm/tool": "tool"} {
		for module, version := range modules(t, dir, pattern) {
			if want, shared := ours[module]; shared && version != want {
				t.Errorf("%s/go.mod has %s %s, and lbreg has %s: give them one version", dir, module, version, want)
			}
		}
	}
}

// modules returns the version of each module that the packages are built from.
func modules(t *testing.T, dir, pattern string) map[string]string {
	t.Helper()
	output, err := exec.Command("go", "list", "-C", dir, "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}{{end}}",
		pattern).Output()
	check.NoError(t, err)
	versions := map[string]string{}
	for line := range strings.Lines(string(output)) {
		module, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		versions[module] = version
	}
	return versions
}
