// Package plugins_test runs the example plugins, as processes, against the real lbreg.
package plugins_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

var suite = &scenario.Suite{Deployment: scenario.Process{}, Parallel: 3}

func TestMain(m *testing.M) { suite.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inCheckout(path string) string { return filepath.Join(must(sandbox.Root()), path) }

// examples is the folder of their binaries.
var examples = sync.OnceValue(func() string {
	dir := inCheckout("bin/test/plugins")
	build := exec.Command("go", "build", "-o", dir+"/", "github.com/lbreg/lbreg/examples/plugins/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build the examples: %v: %s", err, output))
	}
	return dir
})

func example(name string) string { return filepath.Join(examples(), name) }

// launch starts a plugin, which sees no settings but these.
func launch(t *testing.T, binary string, env ...string) *process.Process {
	t.Helper()
	cmd, log := exec.Command(binary), filepath.Join(t.TempDir(), "log")
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	p := must(process.Start(cmd, log))
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("the log of %s:\n%s", filepath.Base(binary), must(os.ReadFile(log)))
		}
	})
	return p
}

// join starts a plugin on the NATS of the world's lbreg, and waits until lbreg plugins lists it.
func join(w *scenario.World, binary string, env ...string) *process.Process {
	w.Helper()
	p := launch(w.T, binary, append(env, "LBREG_NATS_URL="+w.Rig.NATSURL())...)
	w.Eventually("the plugin to be listed", func() error {
		list := w.Exec(w.Rig.Command(w.Context(), "plugins", "--timeout=200ms"))
		if !strings.Contains(list.Stdout, "\n"+filepath.Base(binary)+" ") {
			return fmt.Errorf("got %+v", list)
		}
		return nil
	})
	return p
}

func config(json string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(json)} }
