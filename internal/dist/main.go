// Command dist makes what a release consists of, for "make image" and "make dist".
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// release is a folder that is being filled.
type release struct {
	dir, version, image string
	checksums           bytes.Buffer
}

func main() {
	log.SetFlags(0)
	r := &release{}
	flag.StringVar(&r.dir, "out", "dist", "the folder to write to")
	flag.StringVar(&r.version, "version", "dev", "what lbreg version prints")
	flag.StringVar(&r.image, "image", "lbreg:dev", "the image's name and tag")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, with spaces between")
	kubectl := flag.String("kubectl", "", "the kubectl that builds the manifests; without it there are none")
	flag.Parse()
	if err := r.make(strings.Fields(*platforms), *kubectl); err != nil {
		log.Fatal("dist: ", err)
	}
}

func (r *release) make(platforms []string, kubectl string) error {
	if !strings.Contains(filepath.Base(r.image), ":") || strings.Contains(r.image, "@") {
		return fmt.Errorf("the image %q needs a tag, and no digest: give IMAGE=NAME:TAG", r.image)
	}
	if err := os.MkdirAll(r.dir, 0o750); err != nil {
		return err
	}
	for _, platform := range platforms {
		goos, arch, _ := strings.Cut(platform, "/")
		binary, err := r.compile(goos, arch)
		if err != nil {
			return fmt.Errorf("build for %s: %w", platform, err)
		}
		if err := r.pack(goos, arch, binary); err != nil {
			return err
		}
	}
	if kubectl != "" {
		if err := r.addManifests(kubectl, "deploy"); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.dir, "SHA256SUMS"), r.checksums.Bytes(), 0o644)
}

func (r *release) compile(goos, arch string) ([]byte, error) {
	path := filepath.Join(r.dir, "lbreg.tmp")
	defer func() { _ = os.Remove(path) }()
	cmd := exec.Command("go", "build", "-o", path, "-ldflags=-s -w -X github.com/lbreg/lbreg/internal/cli.version="+r.version, "./cmd/lbreg") //nolint:noctx // it ends with the terminal's interrupt
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (r *release) pack(goos, arch string, binary []byte) error {
	err := r.add(fmt.Sprintf("lbreg_%s_%s.tar.gz", goos, arch), gzipped(archive(file{name: "lbreg", mode: 0o755, data: binary})))
	if err != nil || goos != "linux" {
		return err
	}
	return r.add(fmt.Sprintf("image_%s.tar", arch), image(r.image+"-"+arch, r.version, arch, binary))
}

func (r *release) addManifests(kubectl, deploy string) error {
	for _, layout := range []string{"crds", "standalone", "knative"} {
		cmd := exec.Command(kubectl, "kustomize", filepath.Join(deploy, layout)) //nolint:noctx // as above
		cmd.Stderr = os.Stderr
		manifests, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("build deploy/%s: %w", layout, err)
		}
		manifests = bytes.ReplaceAll(manifests, []byte(" image: lbreg\n"), []byte(" image: "+strconv.Quote(r.image)+"\n"))
		if err := r.add(layout+".yaml", manifests); err != nil {
			return err
		}
	}
	return nil
}

func (r *release) add(name string, data []byte) error {
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(data), name)
	log.Print(filepath.Join(r.dir, name))
	return os.WriteFile(filepath.Join(r.dir, name), data, 0o644)
}
