package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ReleasedCommit is the last release.
const ReleasedCommit = "8891cc3"

// BuildReleased builds the last release from the checkout's history. The program lies at the top of its source.
func BuildReleased(ctx context.Context) (program string, err error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "bin", "test", "released-"+ReleasedCommit)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	source, program := filepath.Join(dir, "source.tar"), filepath.Join(dir, "lbreg")
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "--output", source, ReleasedCommit},
		{"tar", "-xf", source},
		{"go", "build", "-buildvcs=false", "-o", program, "./cmd/lbreg"},
	} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the release %s, which takes a clone with its history: %s: %w: %s",
				ReleasedCommit, args[0], err, output)
		}
	}
	return program, nil
}
