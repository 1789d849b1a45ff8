package containers

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/testcontainers/testcontainers-go"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// sweeper removes what a run has made once its input closes, which also happens
// when the test panics or is killed. It stands in for Ryuk, whose image would have to be pulled.
const sweeper = `trap '' INT TERM HUP PIPE; read -r _
docker ps --all --quiet --filter "label=$1" | xargs -r docker rm --force --volumes
docker network prune --force --filter "label=$1"
shift; docker rmi "$@"`

const runLabel = "dev.lbreg.test-run"

// docker is the daemon, with this run's images in it.
type docker struct {
	*testcontainers.DockerClient
	labels map[string]string
	// images has the stand-in for each image that the manifests name, by container.
	images map[string]string
}

func newDocker(t *testing.T) *docker {
	check.Integration(t)
	check.Require(t, sandbox.FindDocker())
	t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	client, err := testcontainers.NewDockerClientWithOpts(t.Context())
	check.NoError(t, err)
	run := strings.ToLower(rand.Text()[:10])
	d := &docker{client, map[string]string{runLabel: run}, map[string]string{
		"lbreg": "lbreg-test:" + run + "-" + runtime.GOARCH, "nats": "lbreg-test:" + run + "-nats",
	}}

	sweep := exec.Command("sh", "-c", sweeper, "sweeper", runLabel+"="+run, d.images["lbreg"], d.images["nats"])
	alive, err := sweep.StdinPipe()
	check.NoError(t, err)
	check.NoError(t, sweep.Start())
	t.Cleanup(func() {
		check.NoError(t, alive.Close())
		check.NoError(t, sweep.Wait())
	})

	dir := t.TempDir()
	command(t, nil, "go", "run", "./internal/dist", "-out="+dir, "-image=lbreg-test:"+run,
		"-platforms=linux/"+runtime.GOARCH)
	command(t, nil, "docker", "load", "--input", filepath.Join(dir, "image_"+runtime.GOARCH+".tar"))
	command(t, natsLayer(t), "docker", "import", `--change=ENTRYPOINT ["/nats-server"]`,
		"--change=VOLUME /data", "-", d.images["nats"])
	return d
}

// natsLayer has the nats-server that go.mod names, and a folder for its data.
func natsLayer(t *testing.T) []byte {
	root, err := sandbox.Root()
	check.NoError(t, err)
	dir := filepath.Join(root, "bin", "test", "nats") // go build does not link again what it finds up to date
	command(t, nil, "go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "nats-server"),
		"github.com/nats-io/nats-server/v2")
	check.NoError(t, os.Chmod(filepath.Join(dir, "nats-server"), 0o755))
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	check.NoError(t, w.AddFS(os.DirFS(dir)))
	check.NoError(t, w.WriteHeader(&tar.Header{Name: "data/", Mode: 0o777}))
	check.NoError(t, w.Close())
	return layer.Bytes()
}

// command runs a program at the top of the checkout.
func command(t *testing.T, input []byte, name string, args ...string) {
	t.Helper()
	root, err := sandbox.Root()
	check.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = root, bytes.NewReader(input), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
