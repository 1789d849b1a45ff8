package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const overlay = `resources: [deploy/%s]
images: [{name: lbreg, newName: %q, newTag: %q}]
`

// addManifests builds each layout under deploy as one file that names the release's image.
func (r *release) addManifests(kubectl, deploy string) error {
	dir, err := os.MkdirTemp("", "lbreg-dist-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// kustomize takes only relative paths, so the overlay gets its own copy.
	if err := os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(deploy)); err != nil {
		return err
	}
	repository := strings.TrimSuffix(r.image.String(), ":"+r.image.TagStr())
	for _, layout := range []string{"crds", "standalone", "knative"} {
		kustomization := fmt.Appendf(nil, overlay, layout, repository, r.image.TagStr())
		if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), kustomization, 0o600); err != nil {
			return err
		}
		cmd := exec.Command(kubectl, "kustomize", dir) //nolint:noctx // Ctrl-C reaches it from the terminal
		cmd.Stderr = os.Stderr
		manifests, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("build deploy/%s: %w", layout, err)
		}
		if err := r.add(layout+".yaml", manifests); err != nil {
			return err
		}
	}
	return nil
}
