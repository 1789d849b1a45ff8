package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const nonRoot = 65532

// newImage returns an image with the binary and a folder for its data.
// It needs no image builder, and so no emulator for another architecture.
func newImage(version, arch string, binary []byte) (v1.Image, error) {
	files, err := archive(binary,
		&tar.Header{Name: "var/", Mode: 0o755},
		&tar.Header{Name: "var/lib/", Mode: 0o755},
		&tar.Header{Name: "var/lib/lbreg/", Mode: 0o700, Uid: nonRoot, Gid: nonRoot},
	)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files)), nil
	})
	if err != nil {
		return nil, err
	}
	img, err := mutate.ConfigFile(empty.Image, imageConfig(version, arch))
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(img, layer)
}

// imageArchive returns a file for "docker load". The image has the tag that the manifests ask for, and
// another with the architecture, so that one Docker can hold the images of several.
func imageArchive(image v1.Image, tag name.Tag, arch string) ([]byte, error) {
	// Tag.Tag would spell out the default registry, and the image must load under the name that was given.
	withArch, err := name.NewTag(tag.String() + "-" + arch)
	if err != nil {
		return nil, err
	}
	// The library sorts images, but writes the tags of one image in a random order.
	second := struct{ v1.Image }{image}
	var out bytes.Buffer
	err = tarball.MultiWrite(map[name.Tag]v1.Image{tag: image, withArch: second}, &out)
	return out.Bytes(), err
}

func imageConfig(version, arch string) *v1.ConfigFile {
	return &v1.ConfigFile{
		Architecture: arch,
		OS:           "linux",
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       fmt.Sprintf("%d:%d", nonRoot, nonRoot),
			Entrypoint: []string{"/lbreg"},
			Cmd:        []string{"run"},
			Env:        []string{"PATH=/", "LBREG_DATA_DIR=/var/lib/lbreg"},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "lbreg",
				"org.opencontainers.image.version": version,
			},
		},
	}
}

// archive returns a .tar.gz of the binary and some folders. It holds no times, so a commit always gives the same bytes.
func archive(binary []byte, folders ...*tar.Header) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	w := tar.NewWriter(compressed)
	for _, header := range append(folders, &tar.Header{Name: "lbreg", Mode: 0o755, Size: int64(len(binary))}) {
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	_, err := w.Write(binary)
	err = errors.Join(err, w.Close(), compressed.Close())
	return out.Bytes(), err
}
