package process_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/test/sandbox/process"
)

func TestAwaitExplainsAnEarlyExit(t *testing.T) {
	p, err := process.Start(exec.Command("sh", "-c", "echo bad flag; exit 3"), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	err = p.Await(t.Context(), func(context.Context) error { return errors.New("not listening") })
	for _, want := range []string{"exit status 3", "not listening", "bad flag"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to mention %q", err, want)
		}
	}
}

// The test runs itself as a parent that starts a child and exits. The child
// inherits a pipe, which therefore closes only when the child is gone too.
func TestChildDiesWithParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tie a child to its parent")
	}
	if log := os.Getenv("CHILD_LOG"); log != "" {
		child := exec.Command("sleep", "60")
		child.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
		if _, err := process.Start(child, log); err != nil {
			t.Fatal(err)
		}
		return
	}

	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "CHILD_LOG="+filepath.Join(t.TempDir(), "log"))
	parent.ExtraFiles = []*os.File{w}
	if out, err := parent.CombinedOutput(); err != nil {
		t.Fatalf("parent: %v\n%s", err, out)
	}
	if err := errors.Join(w.Close(), r.SetReadDeadline(time.Now().Add(30*time.Second))); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("the child outlived its parent: %v", err)
	}
}
