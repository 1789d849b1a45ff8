package sandbox

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
)

const kubectlCache = "kubectl-cache"

// Kubectl runs kubectl as an administrator and returns its trimmed output. An
// error includes what it printed on stderr.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return output(c.KubectlCommand(ctx, args...))
}

// Apply pipes YAML or JSON to kubectl apply.
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	cmd := c.KubectlCommand(ctx, "apply", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	_, err := output(cmd)
	return err
}

// KubectlCommand prepares a kubectl that ignores the user's own configuration.
func (c *Cluster) KubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.bin, "kubectl"), args...)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path(kubectlCache), "KUBERC=off")
	if _, err := controlPlane(ctx, "./kubectl"); err != nil {
		cmd.Err = err
	}
	return cmd
}
