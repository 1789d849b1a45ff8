package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/lbreg/lbreg/test/sandbox"
)

// binary is the sandbox's lbreg, rebuilt with the race detector if this program has it.
var binary = sync.OnceValues(func() (string, error) {
	path, err := sandbox.Binary()
	if err != nil || !race || os.Getenv("LBREG_TEST_BINARY") != "" {
		return path, err
	}
	path = filepath.Join(filepath.Dir(path), "race", "lbreg")
	lock := flock.New(filepath.Dir(path) + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if output, err := exec.Command("go", "build", "-race", "-o", path, "github.com/lbreg/lbreg/cmd/lbreg").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build lbreg with the race detector: %w: %s", err, output)
	}
	return path, nil
})
