package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// FindDocker says what to install if the tests cannot use Docker.
func FindDocker() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the container tests need Docker on Linux, "+
			"where they share the host's networks and programs, and not %s", runtime.GOOS)
	}
	if err := exec.Command("docker", "version").Run(); err != nil {
		return fmt.Errorf("the container tests need Docker: install it, and start its daemon (docker version: %w)", err)
	}
	return nil
}
