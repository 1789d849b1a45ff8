package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

const progressInterval = time.Minute

var kubernetesVersion = regexp.MustCompile(`k8s\.io/kubernetes (v(\d+)\.(\d+)\S+)`)

// ControlPlane returns a directory that holds kube-apiserver, etcd and kubectl:
// the one that KUBEBUILDER_ASSETS names, or else a cached build of
// test/controlplane. The first build takes minutes, and says so on stderr.
func ControlPlane(ctx context.Context) (string, error) {
	return controlPlane(ctx, "./kube-apiserver", "./etcd", "./kubectl")
}

// controlPlane builds only the given programs, so that the demo does not wait for kubectl.
func controlPlane(ctx context.Context, packages ...string) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return filepath.Abs(dir)
	}
	return buildOnce(ctx, "controlplane", "test/controlplane", packages...)
}

// ClusterPrograms returns a directory with what a cluster needs to run pods:
// kubelet, kube-proxy, kube-scheduler and kube-controller-manager.
func ClusterPrograms(ctx context.Context) (string, error) {
	const cmd = "k8s.io/kubernetes/cmd/"
	return buildOnce(ctx, "cluster", "test/controlplane",
		cmd+"kubelet", cmd+"kube-proxy", cmd+"kube-scheduler", cmd+"kube-controller-manager")
}

// Helm returns the path of a cached build of helm.
func Helm(ctx context.Context) (string, error) {
	dir, err := buildOnce(ctx, "helm", "test/helm/tool", "helm.sh/helm/v4/cmd/helm")
	return filepath.Join(dir, "helm"), err
}

// buildOnce builds those commands of a module that its folder in the cache lacks, and returns the folder.
func buildOnce(ctx context.Context, name, module string, packages ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module = filepath.Join(root, module)
	ldflags, err := linkerFlags(module)
	if err != nil {
		return "", err
	}
	dir, err := cacheDir(name, module, ldflags)
	if err != nil {
		return "", err
	}
	return dir, withLock(ctx, dir, func() error {
		var missing, programs []string
		for _, pkg := range packages {
			if _, err := os.Stat(filepath.Join(dir, path.Base(pkg))); err != nil {
				missing, programs = append(missing, pkg), append(programs, path.Base(pkg))
			}
		}
		if len(missing) == 0 {
			return nil
		}
		defer reportProgress(strings.Join(programs, ", "))()
		partial := dir + ".partial"
		args := append([]string{"-ldflags", ldflags, "-o", partial + "/"}, missing...)
		if err := errors.Join(goBuild(ctx, module, args...), os.MkdirAll(dir, 0o755)); err != nil {
			return err
		}
		for _, program := range programs {
			if err := os.Rename(filepath.Join(partial, program), filepath.Join(dir, program)); err != nil {
				return err
			}
		}
		return os.RemoveAll(partial)
	})
}

// linkerFlags strips the binaries and gives those of Kubernetes the version that go.mod names.
func linkerFlags(module string) (string, error) {
	gomod, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	v := kubernetesVersion.FindSubmatch(gomod)
	if v == nil {
		return "-s -w", nil
	}
	return fmt.Sprintf("-s -w -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", v[1], v[2], v[3]), nil
}

// cacheDir names a build by its inputs, so that every checkout can share it.
func cacheDir(name, module, ldflags string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	hash, files := sha256.New(), os.DirFS(module)
	fmt.Fprintln(hash, runtime.GOOS, runtime.GOARCH, ldflags)
	err = fs.WalkDir(files, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		fmt.Fprintf(hash, "%s %d\n%s", path, len(content), content)
		return err
	})
	return filepath.Join(cache, "lbreg", fmt.Sprintf("%s-%.8x", name, hash.Sum(nil))), err
}

func reportProgress(description string) (stop func()) {
	fmt.Fprintf(os.Stderr, "Building %s. This happens once, and can take minutes.\n", description)
	start, tick, done := time.Now(), time.Tick(progressInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-tick:
				fmt.Fprintf(os.Stderr, "Still building (%s).\n", time.Since(start).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}
