package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

const progressInterval = time.Minute

var kubernetesVersion = regexp.MustCompile(`k8s\.io/kubernetes (v(\d+)\.(\d+)\S+)`)

// ControlPlane returns a directory that holds kube-apiserver, etcd and kubectl:
// the one that KUBEBUILDER_ASSETS names, or else a cached build of
// test/controlplane. The first build takes minutes, and says so on stderr.
func ControlPlane(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return filepath.Abs(dir)
	}
	return buildOnce(ctx, "controlplane", "./...", "kube-apiserver, etcd and kubectl")
}

// ClusterPrograms returns a directory with what a cluster needs to run pods:
// kubelet, kube-proxy, kube-scheduler and kube-controller-manager.
func ClusterPrograms(ctx context.Context) (string, error) {
	return buildOnce(ctx, "cluster", "tool", "kubelet, kube-proxy, kube-scheduler and kube-controller-manager")
}

// buildOnce builds the packages of test/controlplane that match the pattern.
func buildOnce(ctx context.Context, name, pattern, description string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	module := filepath.Join(root, "test", "controlplane")
	ldflags, err := linkerFlags(module)
	if err != nil {
		return "", err
	}
	dir, err := cacheDir(name, module, ldflags)
	if err != nil {
		return "", err
	}
	return dir, withLock(ctx, dir, func() error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		defer reportProgress(description)()
		partial := dir + ".partial"
		if err := goBuild(ctx, module, "-ldflags", ldflags, "-o", partial+"/", pattern); err != nil {
			return err
		}
		return os.Rename(partial, dir)
	})
}

// linkerFlags strips the binaries and gives them the version that go.mod names.
func linkerFlags(module string) (string, error) {
	gomod, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	v := kubernetesVersion.FindSubmatch(gomod)
	if v == nil {
		return "", fmt.Errorf("%s/go.mod does not require k8s.io/kubernetes", module)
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
	fmt.Fprintf(os.Stderr, "Building %s. This happens once, and takes several minutes.\n", description)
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
