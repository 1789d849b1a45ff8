// Package helm_test checks the chart with Helm itself, and that no way of installing harms what is the user's.
package helm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const (
	deploy = "../../deploy"
	chart  = deploy + "/helm/lbreg"
)

// helmCommand prepares a helm that ignores the user's own configuration, and has no cluster.
func helmCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	check.Integration(t)
	path, err := sandbox.Helm(t.Context())
	check.NoError(t, err)
	dependOnManifests(t)
	cmd, home := exec.CommandContext(t.Context(), path, args...), t.TempDir()
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + filepath.Join(home, "none")}
	return cmd
}

// dependOnManifests lists the files that other programs read, so that go test reuses no result after an edit.
func dependOnManifests(t *testing.T) {
	t.Helper()
	check.NoError(t, filepath.WalkDir(deploy, func(_ string, _ fs.DirEntry, err error) error { return err }))
}

// output returns what a command printed. An error includes its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(stdout), err
}

func template(t *testing.T, values string, flags ...string) (string, error) {
	t.Helper()
	args := []string{"template", "lbreg", chart, "--namespace=lbreg-system", "--values=-"}
	cmd := helmCommand(t, append(args, flags...)...)
	cmd.Stdin = strings.NewReader(values)
	return output(cmd)
}

func kustomize(t *testing.T, dir string) string {
	t.Helper()
	check.Integration(t)
	tools, err := sandbox.ControlPlane(t.Context())
	check.NoError(t, err)
	dependOnManifests(t)
	built, err := output(exec.Command(filepath.Join(tools, "kubectl"), "kustomize", dir))
	check.NoError(t, err)
	return built
}

// parse returns the objects of a manifest by Kind/name.
func parse(t *testing.T, manifest string) map[string]*unstructured.Unstructured {
	t.Helper()
	objects := map[string]*unstructured.Unstructured{}
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check.NoError(t, err)
		if object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
