package check_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestPollReportsTheLastError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	last, calls := errors.New("last"), 0
	err := check.Poll(ctx, "nothing", func() error {
		if calls++; calls < 3 {
			return errors.New("earlier")
		}
		cancel()
		return last
	})
	if !errors.Is(err, last) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the last error and the cause", err)
	}
}

// recorder records how a test was ended.
type recorder struct {
	testing.TB
	ended string
}

func (r *recorder) Skip(...any)           { r.ended = "skipped"; runtime.Goexit() }
func (r *recorder) Fatalf(string, ...any) { r.ended = "failed"; runtime.Goexit() }

func TestRequire(t *testing.T) {
	missing := errors.New("install it")
	for _, c := range []struct {
		name, ci       string
		short          bool
		missing        error
		ended, skipLog string
	}{
		{name: "goes on when nothing is missing", ci: "true"},
		{name: "skips and leaves a record", missing: missing, ended: "skipped", skipLog: "install it\n"},
		{name: "fails in CI", ci: "true", missing: missing, ended: "failed"},
		{name: "skips under -short, though nothing is missing", short: true, ended: "skipped"},
		{name: "skips quietly under -short, in CI too", short: true, ci: "true", missing: missing, ended: "skipped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "skips")
			t.Setenv("LBREG_TEST_SKIP_LOG", path)
			t.Setenv("CI", c.ci)
			was := strconv.FormatBool(testing.Short())
			t.Cleanup(func() { check.NoError(t, flag.Set("test.short", was)) })
			check.NoError(t, flag.Set("test.short", strconv.FormatBool(c.short)))

			v := &recorder{TB: t}
			var test sync.WaitGroup
			test.Go(func() { check.Require(v, c.missing) })
			test.Wait()

			skipLog, _ := os.ReadFile(path)
			if v.ended != c.ended || string(skipLog) != c.skipLog {
				t.Errorf("ended %q with log %q, want %q with %q", v.ended, skipLog, c.ended, c.skipLog)
			}
		})
	}
}
