package bus_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
	"github.com/lbreg/lbreg/test/sandbox/port"
)

func TestAnotherUserGetsNoPassword(t *testing.T) {
	const variable, name = "LBREG_TEST_ASK", "TestAnotherUserGetsNoPassword"
	if address := os.Getenv(variable); address != "" {
		_, err := bus.LocalPasswords(t.Context(), netip.MustParseAddrPort(address))
		if err == nil || !strings.Contains(err.Error(), "runs as another user") {
			t.Fatalf("got %v, want a refusal", err)
		}
		return
	}
	check.Integration(t)
	if os.Geteuid() != 0 {
		check.Skip(t, fmt.Errorf("%s needs root, to start a process as another user", name))
	}
	reserved := must(port.Reserve(port.Loopback))
	defer reserved.Release()
	address, want := netip.MustParseAddrPort(reserved.String()), bus.Passwords{Admin: "a", Reader: "r"}
	defer must(want.Share(t.Context(), address)).Close()
	if got := must(bus.LocalPasswords(t.Context(), address)); got != want {
		t.Errorf("its own user got %v", got)
	}

	// The other user may not enter the folder of the test binary, so it gets the open file.
	binary := must(os.Open(must(os.Executable())))
	defer binary.Close()
	other := exec.Command("/proc/self/fd/3", "-test.run=^"+name+"$")
	other.ExtraFiles, other.Env = []*os.File{binary}, []string{variable + "=" + address.String()}
	other.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := other.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
