package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func untar(data []byte) map[string][]byte {
	files := map[string][]byte{}
	r := tar.NewReader(bytes.NewReader(data))
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		files[header.Name], _ = io.ReadAll(r)
	}
	return files
}

func TestARelease(t *testing.T) {
	check.Integration(t)
	tools, err := sandbox.ControlPlane(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := &release{dir: t.TempDir(), version: "v1", image: "registry.example.com/lbreg:v1"}
	if err := r.pack("linux", "arm64", []byte("program")); err != nil {
		t.Fatal(err)
	}
	if err := r.addManifests(filepath.Join(tools, "kubectl"), "../../deploy"); err != nil {
		t.Fatal(err)
	}

	files := map[string][]byte{}
	for line := range strings.Lines(r.checksums.String()) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if files[name], err = os.ReadFile(filepath.Join(r.dir, name)); err != nil || fmt.Sprintf("%x", sha256.Sum256(files[name])) != sum {
			t.Errorf("%s does not match its checksum (%v)", name, err)
		}
	}
	for name, want := range map[string]int{"standalone.yaml": 1, "knative.yaml": 4} {
		if got := bytes.Count(files[name], []byte(r.image)); got != want {
			t.Errorf("%s names the image %d times, want %d", name, got, want)
		}
	}

	image := untar(files["image_arm64.tar"])
	var config struct {
		Architecture string
		Config       struct{ User string }
	}
	if err := json.Unmarshal(image["config.json"], &config); err != nil || config.Architecture != "arm64" || config.Config.User != "65532:65532" {
		t.Errorf("the image's configuration is %+v (%v)", config, err)
	}
	if got := untar(image["layer.tar"])["lbreg"]; string(got) != "program" {
		t.Errorf("the image holds %q", got)
	}
}

// The image has no roots of its own, and no other test calls a public server.
func TestTheBinaryCarriesCARoots(t *testing.T) {
	check.Integration(t)
	path, err := sandbox.Binary()
	check.NoError(t, err)
	build, err := buildinfo.ReadFile(path)
	check.NoError(t, err)
	const roots = "golang.org/x/crypto/x509roots/fallback"
	if !slices.ContainsFunc(build.Deps, func(m *debug.Module) bool { return m.Path == roots }) {
		t.Errorf("%s is not linked in", roots)
	}
}
