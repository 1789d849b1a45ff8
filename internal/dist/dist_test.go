package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestARelease(t *testing.T) {
	check.Integration(t)
	tools, err := sandbox.ControlPlane(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := &release{dir: t.TempDir(), version: "v1"}
	check.NoError(t, r.make("registry.example.com:5000/lbreg:1.10", nil, ""))
	if err := r.pack("linux", "arm64", []byte("program")); err != nil {
		t.Fatal(err)
	}
	if err := r.addManifests(filepath.Join(tools, "kubectl"), "../../deploy"); err != nil {
		t.Fatal(err)
	}

	files := map[string][]byte{}
	for line := range strings.Lines(r.checksums.String()) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		files[name], err = os.ReadFile(filepath.Join(r.dir, name))
		if err != nil || fmt.Sprintf("%x", sha256.Sum256(files[name])) != sum {
			t.Errorf("%s does not match its checksum (%v)", name, err)
		}
	}
	for name, want := range map[string]int{"standalone.yaml": 2, "knative.yaml": 4} {
		if got := bytes.Count(files[name], []byte(r.image.String())); got != want {
			t.Errorf("%s names the image %d times, want %d", name, got, want)
		}
	}

	tag, err := name.NewTag(r.image.String() + "-arm64")
	check.NoError(t, err)
	_, err = tarball.ImageFromPath(filepath.Join(r.dir, "image_arm64.tar"), &tag)
	check.NoError(t, err)
	image, err := tarball.ImageFromPath(filepath.Join(r.dir, "image_arm64.tar"), &r.image)
	if err != nil {
		t.Fatalf("the archive lacks the tag that the manifests ask for: %v", err)
	}
	config, err := image.ConfigFile()
	check.NoError(t, err)
	if config.Architecture != "arm64" || config.Config.User != "65532:65532" || len(config.RootFS.DiffIDs) != 1 {
		t.Errorf("the image's configuration is %+v", config)
	}
	flattened := mutate.Extract(image)
	defer flattened.Close()
	var listing []string
	content := tar.NewReader(flattened)
	for header, err := content.Next(); err == nil; header, err = content.Next() {
		data, _ := io.ReadAll(content)
		listing = append(listing, fmt.Sprintf("%s %d %q", filepath.Clean(header.Name), header.Uid, data))
	}
	want := []string{`var 0 ""`, `var/lib 0 ""`, `var/lib/lbreg 65532 ""`, `lbreg 0 "program"`}
	if !slices.Equal(listing, want) {
		t.Errorf("the image holds %q, want %q", listing, want)
	}
}

func TestAnImageArchiveAlwaysHasTheSameBytes(t *testing.T) {
	sums := map[string]bool{}
	for range 32 {
		r := &release{dir: t.TempDir()}
		check.NoError(t, r.make("lbreg:v1", nil, ""))
		check.NoError(t, r.pack("linux", "amd64", []byte("program")))
		sums[r.checksums.String()] = true
	}
	if len(sums) != 1 {
		t.Errorf("the same binary gave %d different archives", len(sums))
	}
}

func TestAPushedImageServesEachArchitecture(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	reference, archs := server.Listener.Addr().String()+"/lbreg:v1", []string{"amd64", "arm64"}
	r := &release{dir: t.TempDir()}
	check.NoError(t, errors.Join(requireRegistry(reference), r.make(reference, nil, "")))
	for _, arch := range archs {
		check.NoError(t, r.pack("linux", arch, []byte(arch)))
	}
	check.NoError(t, r.push())

	for _, arch := range archs {
		image, err := remote.Image(r.image, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		check.NoError(t, err)
		check.NoError(t, validate.Image(image))
		if config, err := image.ConfigFile(); err != nil || config.Architecture != arch {
			t.Errorf("a node with %s pulls %+v (%v)", arch, config, err)
		}
	}
}

func TestAPushNeedsARegistry(t *testing.T) {
	for _, image := range []string{"lbreg:v1", "team/lbreg:v1"} {
		if requireRegistry(image) == nil {
			t.Errorf("%s was accepted", image)
		}
	}
}

func TestAnImageNeedsATag(t *testing.T) {
	for _, image := range []string{"lbreg", "localhost:5000/lbreg", "lbreg@sha256:" + strings.Repeat("0", 64)} {
		if err := (&release{dir: t.TempDir()}).make(image, nil, ""); err == nil {
			t.Errorf("%s was accepted", image)
		}
	}
}

// The image has no roots of its own, and no other test calls a public server.
func TestTheBinaryHasCARootsAndNoImageLibrary(t *testing.T) {
	check.Integration(t)
	path, err := sandbox.Binary()
	check.NoError(t, err)
	build, err := buildinfo.ReadFile(path)
	check.NoError(t, err)
	const roots = "golang.org/x/crypto/x509roots/fallback"
	if !slices.ContainsFunc(build.Deps, func(m *debug.Module) bool { return m.Path == roots }) {
		t.Errorf("%s is not linked in", roots)
	}
	const images = "github.com/google/go-containerregistry"
	if slices.ContainsFunc(build.Deps, func(m *debug.Module) bool { return m.Path == images }) {
		t.Errorf("%s is linked in, but only the release tool needs it", images)
	}
}
