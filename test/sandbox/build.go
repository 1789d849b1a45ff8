package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Root returns the top directory of the checkout.
func Root() (string, error) { return root() }

var root = sync.OnceValues(func() (string, error) {
	return output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/lbreg/lbreg"))
})

// Binary returns the path of the lbreg command: the one that LBREG_TEST_BINARY
// names, or else one built from the checkout on the first call.
func Binary() (string, error) { return binary() }

// RaceBinary is [Binary], built with the race detector.
func RaceBinary() (string, error) { return raceBinary() }

var (
	binary     = sync.OnceValues(func() (string, error) { return buildLbreg("lbreg") })
	raceBinary = sync.OnceValues(func() (string, error) { return buildLbreg("race/lbreg", "-race") })
)

func buildLbreg(name string, flags ...string) (string, error) {
	if path := os.Getenv("LBREG_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	// Packages share the file, so that go build links it for the first one only.
	ctx, path := context.Background(), filepath.Join(root, "bin", "test", name)
	return path,
		withLock(ctx, path, func() error { return goBuild(ctx, root, append(flags, "-o", path, "./cmd/lbreg")...) })
}

// Build builds one of the checkout's commands without cgo, and returns its path.
func Build(ctx context.Context, pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "test", filepath.Base(pkg))
	return path, withLock(ctx, path, func() error { return goBuild(ctx, root, "-o", path, pkg) })
}

// dependOnSources lists every source directory. go test notes that, and so does
// not reuse a cached result after an edit to code that only the binary imports.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if path == filepath.Join(root, ".git") && d.IsDir() || path == filepath.Join(root, "bin") {
			return fs.SkipDir
		}
		return err
	})
}

// goBuild builds as the Makefile does, so that the two share a build cache.
func goBuild(ctx context.Context, dir string, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build"}, args...)...)
	cmd.Dir = dir
	cgo := "CGO_ENABLED=0"
	if slices.Contains(args, "-race") {
		cgo = "CGO_ENABLED=1"
	}
	cmd.Env = append(cmd.Environ(), cgo)
	_, err := output(cmd)
	return err
}

// withLock runs build while no other process builds the same path.
func withLock(ctx context.Context, path string, build func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	defer lock.Close()
	return build()
}

// output runs cmd and returns its trimmed output. An error includes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s",
			filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(stdout)), err
}
