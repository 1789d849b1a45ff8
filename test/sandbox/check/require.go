package check

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// skipLogEnv names a file that collects skips. go test hides them in a package
// that passes, so "make test" prints this file at the end.
const skipLogEnv = "LBREG_TEST_SKIP_LOG"

// Integration keeps the test out of "make unit", which passes -short. It is for
// a test that runs or builds another program. [Require] and [Program] call it.
func Integration(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that need another program")
	}
}

// Program returns the path of a program from the named Debian package. See [Require] for when it is missing.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		// Debian installs servers outside an ordinary user's PATH.
		path, err = exec.LookPath("/usr/sbin/" + name)
	}
	if err != nil {
		err = fmt.Errorf("%s is not installed: install the package %s", name, debianPackage)
	}
	Require(t, err)
	return path
}

// Require skips the test if missing is not nil; missing should say what to
// install. Where CI is set, nothing may be skipped and the test fails.
func Require(t testing.TB, missing error) {
	t.Helper()
	Integration(t)
	if missing == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("CI may not skip this test: %v", missing)
	}
	Skip(t, missing)
}

// Skip skips the test loudly, under CI too. It is for what CI cannot install.
func Skip(t testing.TB, missing error) {
	t.Helper()
	if path := os.Getenv(skipLogEnv); path != "" {
		if err := appendLine(path, missing.Error()); err != nil {
			t.Fatalf("record the skip: %v", err)
		}
	}
	t.Skip(missing)
}

func appendLine(path, line string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, line)
	return errors.Join(err, f.Close())
}
