package cluster

import (
	"context"
	"path/filepath"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox"
)

// buildReleased returns the mounts of the last release.
func buildReleased(ctx context.Context) (mounts []string, err error) {
	program, err := sandbox.BuildReleased(ctx)
	if err != nil {
		return nil, err
	}
	return []string{
		filepath.Join(filepath.Dir(program), "deploy") + ":" + trial.ReleasedDeployDir + ":ro",
		program + ".tar:" + trial.FilesDir + "/released.tar:ro",
	}, writeImage(trial.ReleasedImage, program, program+".tar")
}
