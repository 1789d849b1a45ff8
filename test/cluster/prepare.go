package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox"
)

// hostImage has a few links and files. Everything else is mounted. Change its tag with its content.
const hostImage = "lbreg-test-cluster:1"

var prepared struct {
	sync.Once
	mounts []string
	err    error
}

// prepare builds what the container needs, once, and returns its mounts.
func prepare(ctx context.Context) ([]string, error) {
	prepared.Do(func() { prepared.mounts, prepared.err = build(ctx) })
	return slices.Clone(prepared.mounts), prepared.err
}

func build(ctx context.Context) (mounts []string, err error) {
	root, err := sandbox.Root()
	if err != nil {
		return nil, err
	}
	controlPlane, errControlPlane := sandbox.ControlPlane(ctx)
	programs, errPrograms := sandbox.ClusterPrograms(ctx)
	lbreg, errLbreg := sandbox.Binary()
	inside, errInside := sandbox.Build(ctx, "./test/cluster/inside")
	app, errApp := sandbox.Build(ctx, "./test/cluster/app")
	if err := errors.Join(errControlPlane, errPrograms, errLbreg, errInside, errApp); err != nil {
		return nil, err
	}
	err = errors.Join(writeImage(trial.AppImage, app, app+".tar"),
		writeImage(trial.LbregImage, lbreg, inside+"-lbreg.tar"),
		importHostImage(ctx))
	for _, mount := range [][2]string{
		{"/usr", "/usr"}, {"/etc/alternatives", "/etc/alternatives"}, {"/etc/ld.so.cache", "/etc/ld.so.cache"},
		{controlPlane, trial.ControlPlaneDir}, {programs, trial.ClusterDir},
		{filepath.Join(root, "deploy"), trial.DeployDir},
		{lbreg, trial.FilesDir + "/lbreg"}, {inside, trial.FilesDir + "/inside"},
		{app + ".tar", trial.FilesDir + "/app.tar"}, {inside + "-lbreg.tar", trial.FilesDir + "/lbreg.tar"},
	} {
		mounts = append(mounts, mount[0]+":"+mount[1]+":ro")
	}
	return mounts, err
}

// file is an entry of a layer.
type file struct {
	tar.Header
	content []byte
}

func layerOf(files ...file) (*bytes.Buffer, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, f := range files {
		f.Mode, f.Size = 0o755, int64(len(f.content))
		if err := w.WriteHeader(&f.Header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	return &layer, w.Close()
}

// writeImage saves an image that holds one static program.
func writeImage(tag, program, archive string) error {
	binary, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	layer, err := layerOf(file{tar.Header{Name: "program"}, binary},
		// lbreg deadletters redrive runs lbreg in a pod, as the real image allows.
		file{Header: tar.Header{Name: "lbreg", Typeflag: tar.TypeSymlink, Linkname: "program"}})
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/program"}, Env: []string{"PATH=/"}},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	}
	if err != nil {
		return err
	}
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, reference, image)
}

func importHostImage(ctx context.Context) error {
	files := []file{
		{Header: tar.Header{Name: "tmp/"}}, {Header: tar.Header{Name: "var/lib/"}},
		{Header: tar.Header{Name: "var/log/"}},
		{Header: tar.Header{Name: "var/run", Typeflag: tar.TypeSymlink, Linkname: "/run"}},
		{tar.Header{Name: "etc/passwd"}, []byte("root:x:0:0::/work:/bin/sh\n")},
		{tar.Header{Name: "etc/group"}, []byte("root:x:0:\n")},
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		files = append(files, file{Header: tar.Header{Name: dir, Typeflag: tar.TypeSymlink, Linkname: "usr/" + dir}})
	}
	layer, err := layerOf(files...)
	if err != nil {
		return err
	}
	if exec.CommandContext(ctx, "docker", "image", "inspect", hostImage).Run() == nil {
		return nil
	}
	cmd := exec.CommandContext(ctx, "docker", "import", "-", hostImage)
	cmd.Stdin = layer
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("docker import: %w: %s", err, output)
	}
	return nil
}
