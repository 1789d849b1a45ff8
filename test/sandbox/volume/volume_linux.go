package volume

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// New returns the folder of an empty tmpfs, which lasts until the test ends.
//
// It is mounted in the namespaces of a child process, and reached through /proc. That needs
// no privilege, and no mount is left behind if the test is killed.
func New(t *testing.T, bytes int) string {
	t.Helper()
	check.Integration(t)
	dir := t.TempDir()
	const script = `mount -t tmpfs -o "size=$1" tmpfs "$0" && echo && exec cat`
	holder := exec.Command("sh", "-c", script, dir, strconv.Itoa(bytes))
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	input, err := holder.StdinPipe()
	check.NoError(t, err)
	mounted, err := holder.StdoutPipe()
	check.NoError(t, err)
	if err = holder.Start(); err == nil {
		t.Cleanup(func() { _ = input.Close(); _ = holder.Wait() })
		_, err = mounted.Read(make([]byte, 1))
	}
	if err != nil {
		check.Require(t, fmt.Errorf("cannot mount a tmpfs: allow unprivileged user namespaces: %w", err))
	}
	return filepath.Join("/proc", strconv.Itoa(holder.Process.Pid), "root", dir)
}
