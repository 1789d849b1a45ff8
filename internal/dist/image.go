package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
)

const nonRoot = 65532

const imageConfig = `{
  "architecture": %[1]q, "os": "linux",
  "config": {
    "User": "%[2]d:%[2]d", "Entrypoint": ["/lbreg"], "Cmd": ["run"],
    "Env": ["PATH=/", "LBREG_DATA_DIR=/var/lib/lbreg"],
    "Labels": {"org.opencontainers.image.title": "lbreg", "org.opencontainers.image.version": %[3]q}
  },
  "rootfs": {"type": "layers", "diff_ids": ["sha256:%[4]x"]}
}`

// image returns what "docker load" takes: the binary, and a folder for its data.
// Writing it here needs no builder, and so no emulator for another architecture.
func image(tag, version, arch string, binary []byte) []byte {
	layer := archive(
		file{name: "lbreg", mode: 0o755, data: binary},
		file{name: "var/", mode: 0o755}, file{name: "var/lib/", mode: 0o755},
		file{name: "var/lib/lbreg/", mode: 0o700, owner: nonRoot},
	)
	return archive(
		file{name: "manifest.json", mode: 0o644, data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, tag)},
		file{name: "config.json", mode: 0o644, data: fmt.Appendf(nil, imageConfig, arch, nonRoot, version, sha256.Sum256(layer))},
		file{name: "layer.tar", mode: 0o644, data: layer},
	)
}

// file is a folder if its name ends in a slash.
type file struct {
	name  string
	mode  int64
	owner int
	data  []byte
}

// archive has no times in it, so one commit always gives the same bytes. Writing to memory cannot fail.
func archive(files ...file) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		_ = w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Uid: f.owner, Gid: f.owner, Size: int64(len(f.data))})
		_, _ = w.Write(f.data)
	}
	_ = w.Close()
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}
