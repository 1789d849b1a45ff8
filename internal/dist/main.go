// Command dist builds the files of a release, for "make image", "make push" and "make dist".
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
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// release is a folder that is being filled.
type release struct {
	dir, version string
	image        name.Tag
	images       []v1.Image
	checksums    bytes.Buffer
}

func main() {
	log.SetFlags(0)
	r := &release{}
	flag.StringVar(&r.dir, "out", "dist", "the folder to write to")
	flag.StringVar(&r.version, "version", "dev", "what lbreg version prints")
	image := flag.String("image", "lbreg:dev", "the image's name and tag")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, with spaces between")
	kubectl := flag.String("kubectl", "", "the kubectl that builds the manifests; without it there are none")
	push := flag.Bool("push", false, "push the images to the registry that -image names")
	flag.Parse()
	must := func(err error) {
		if err != nil {
			log.Fatal("dist: ", err)
		}
	}
	if *push {
		must(requireRegistry(*image))
	}
	must(r.make(*image, strings.Fields(*platforms), *kubectl))
	if *push {
		must(r.push())
	}
}

func (r *release) make(image string, platforms []string, kubectl string) (err error) {
	if r.image, err = name.NewTag(image, name.WithDefaultTag("")); err != nil || r.image.TagStr() == "" {
		return fmt.Errorf("the image %q needs a name and a tag, and no digest: give IMAGE=NAME:TAG", image)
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
	ldflags := "-ldflags=-s -w -X github.com/lbreg/lbreg/internal/cli.version=" + r.version
	//nolint:noctx // Ctrl-C reaches it from the terminal
	cmd := exec.Command("go", "build", "-o", path, ldflags, "./cmd/lbreg")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (r *release) pack(goos, arch string, binary []byte) error {
	data, err := archive(binary)
	if err == nil {
		err = r.add(fmt.Sprintf("lbreg_%s_%s.tar.gz", goos, arch), data)
	}
	if err != nil || goos != "linux" {
		return err
	}
	image, err := newImage(r.version, arch, binary)
	if err != nil {
		return err
	}
	r.images = append(r.images, image)
	if data, err = imageArchive(image, r.image, arch); err != nil {
		return err
	}
	return r.add(fmt.Sprintf("image_%s.tar", arch), data)
}

func (r *release) add(file string, data []byte) error {
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(data), file)
	log.Print(filepath.Join(r.dir, file))
	return os.WriteFile(filepath.Join(r.dir, file), data, 0o644)
}
