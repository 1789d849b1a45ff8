package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox"
)

// buildReleased builds the last release from the checkout's history, and returns its mounts.
func buildReleased(ctx context.Context) (mounts []string, err error) {
	root, err := sandbox.Root()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, "bin", "test", "released-"+trial.ReleasedCommit)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	source, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "lbreg")
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "--output", source, trial.ReleasedCommit},
		{"tar", "-xf", source},
		{"go", "build", "-buildvcs=false", "-o", program, "./cmd/lbreg"},
	} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("build the release %s, which takes a clone with its history: %s: %w: %s",
				trial.ReleasedCommit, args[0], err, output)
		}
	}
	return []string{
		filepath.Join(dir, "deploy") + ":" + trial.ReleasedDeployDir + ":ro",
		program + ".tar:" + trial.FilesDir + "/released.tar:ro",
	}, writeImage(trial.ReleasedImage, program, program+".tar")
}
