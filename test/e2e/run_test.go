package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/lbreg/lbreg/test/e2e/scenario" //nolint:revive // these tests speak as the scenarios do
	"github.com/lbreg/lbreg/test/sandbox/port"
)

// failsWith runs a command with more settings, and returns what it printed as it failed with the code.
func failsWith(w *World, env []string, code int, args ...string) string {
	w.Helper()
	cmd := w.Rig.Command(w.Context(), args...)
	cmd.Env = append(cmd.Env, env...)
	result := w.Exec(cmd)
	if result.Code != code {
		w.Fatalf("%s lbreg %s: got %+v, want the exit code %d", env, strings.Join(args, " "), result, code)
	}
	return result.Stdout + result.Stderr
}

func fails(w *World, code int, args ...string) string {
	w.Helper()
	return failsWith(w, nil, code, args...)
}

func TestRunRefusesBadSettings(t *testing.T) {
	w := suite.World(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	defer taken.Close()
	file := filepath.Join(w.TempDir(), "empty")
	w.Must(os.WriteFile(file, nil, 0o600))

	for setting, want := range map[string]string{
		"LBREG_RESYNC=often":                         `LBREG_RESYNC="often"`,
		"LBREG_RESYNC=0":                             "give 1s or more",
		"LBREG_LOG_LEVEL=loud":                       `LBREG_LOG_LEVEL="loud"`,
		"LBREG_LOG_FORMAT=xml":                       "give json or text",
		"LBREG_NATS_LISTEN=4222":                     "give host:port",
		"LBREG_NATS_LISTEN=" + taken.Addr().String(): "choose another LBREG_NATS_LISTEN",
		"LBREG_OPS_ADDR=" + taken.Addr().String():    "LBREG_OPS_ADDR",
		"LBREG_DATA_DIR=" + file:                     "set LBREG_DATA_DIR to a folder",
		"KUBECONFIG=" + file:                         "no cluster is configured",
	} {
		w.Contains(failsWith(w, []string{setting, "KUBERNETES_SERVICE_HOST="}, 1, "run"), want)
	}
	w.Contains(fails(w, 1, "run", "--context=nowhere"), `"nowhere" does not exist`)
}

func TestRunSaysWhatDoesNotAnswer(t *testing.T) {
	w := suite.World(t)
	silent, err := port.Reserve(port.Loopback)
	w.Must(err)
	defer silent.Release()
	w.Contains(failsWith(w, []string{kubeconfigFor(w, "https://"+silent.String())}, 1, "run"),
		"cannot use the cluster at https://"+silent.String(), "check the kubeconfig")
	w.Contains(failsWith(w, []string{"LBREG_NATS_URL=nats://" + silent.String()}, 1, "run"),
		"no NATS server answers", "check LBREG_NATS_URL")
}

func TestSecondRunOnOneDataDirIsRefused(t *testing.T) {
	w := suite.World(t)
	w.Serve(1)
	w.Contains(fails(w, 1, "run"), "another lbreg is using "+w.Rig.DataDir())
	w.AddNode(2)
	w.AwaitNodes(1, 2)
}

func TestSIGTERMLeavesARunningWriteToTheNextProcess(t *testing.T) {
	w := suite.World(t)
	w.Serve(1)
	finish := w.LB.HoldWork()
	w.AddNode(2)
	w.AwaitWrites(w.LB, 2)
	w.Stop()
	if log := w.Logs(); !strings.Contains(log, `"msg":"stopped"`) || strings.Contains(log, `"level":"ERROR"`) {
		t.Error("the log does not show a clean stop")
	}
	w.NoWrite(Web, func() {
		w.Start()
		finish()
		w.AwaitNodeCondition(2, "Ready=True Serving")
	})
}
