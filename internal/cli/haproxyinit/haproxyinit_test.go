package haproxyinit

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/manifest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func validOptions() Options {
	return Options{
		Hosts: []string{"10.0.0.10", "2001:db8::1", "edge.example.com"}, APIPort: 9999,
		Name: "web", Namespace: "lbreg-system", Service: "edge/gateway:https",
		Backend: "web", FrontendPort: 80, Slots: 8,
		User: DefaultUser, Chroot: DefaultChroot, StateFile: DefaultStateFile,
	}
}

func TestNoTextCanBecomeConfiguration(t *testing.T) {
	fields := map[string]func(*Options) *string{
		"--host":       func(o *Options) *string { return &o.Hosts[0] },
		"--name":       func(o *Options) *string { return &o.Name },
		"--namespace":  func(o *Options) *string { return &o.Namespace },
		"--service":    func(o *Options) *string { return &o.Service },
		"--backend":    func(o *Options) *string { return &o.Backend },
		"--user":       func(o *Options) *string { return &o.User },
		"--chroot":     func(o *Options) *string { return &o.Chroot },
		"--state-file": func(o *Options) *string { return &o.StateFile },
	}
	for flag, field := range fields {
		for _, suffix := range []string{
			"\n", "\r", " x", "\t", "#", ";", "$X", "%n", `"`, "'", `\`, "<user>", "/../x", "é",
		} {
			o := validOptions()
			*field(&o) += suffix
			if _, err := Generate(o); err == nil || !strings.Contains(err.Error(), flag) {
				t.Errorf("%s with %q appended: got %v", flag, suffix, err)
			}
		}
	}
}

func TestInvalidOptionsNameTheFlag(t *testing.T) {
	for _, tc := range []struct {
		edit func(*Options)
		want string
	}{
		{func(o *Options) { o.Hosts = nil }, "--host is missing"},
		{func(o *Options) { o.Hosts = []string{"a", "a"} }, "given twice"},
		{func(o *Options) { o.Hosts = []string{"10.0.0.1:9999"} }, "with no port"},
		{func(o *Options) { o.Hosts = []string{"10.0.0.256"} }, "--host"},
		{func(o *Options) { o.Hosts = []string{"fe80::1%eth0"} }, "--host"},
		{func(o *Options) { o.Service = "" }, "either --service or --node-port"},
		{func(o *Options) { o.NodePort = 30080 }, "either --service or --node-port"},
		{func(o *Options) { o.Service = "edge/gateway:65536" }, "NAMESPACE/NAME:PORT"},
		{func(o *Options) { o.Service, o.NodePort, o.Pods = "", 30080, true }, "--pods cannot use --node-port"},
		{func(o *Options) { o.APIPort = o.FrontendPort }, "two different ports"},
		{func(o *Options) { o.Slots = 0 }, "--slots"},
		{func(o *Options) { o.Backend = "lbreg-api" }, "lbreg's listener"},
		{func(o *Options) { o.Chroot = "/" + strings.Repeat("a", 100) }, "--chroot"},
		{func(o *Options) { o.Chroot, o.StateFile = "", "/"+strings.Repeat("a", 100)+"/state" }, "--state-file"},
	} {
		o := validOptions()
		tc.edit(&o)
		if _, err := Generate(o); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func write(t *testing.T, dir string) error {
	t.Helper()
	files, err := Generate(validOptions())
	check.NoError(t, err)
	return Write(dir, files)
}

func TestOnlyTheOwnerCanReadPrivateKeys(t *testing.T) {
	dir := t.TempDir()
	check.NoError(t, write(t, dir))
	keys := 0
	check.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if strings.Contains(string(content), "PRIVATE KEY") || strings.Contains(string(content), "tls.key") {
			if keys++; info.Mode() != 0o600 {
				t.Errorf("%s has the mode %s", path, info.Mode())
			}
		}
		return err
	}))
	if keys != 2 {
		t.Errorf("%d files hold a key, want the server's and the client's", keys)
	}
}

func TestSecondRunOverwritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	check.NoError(t, write(t, dir))
	before, err := os.ReadFile(filepath.Join(dir, "secret.yaml"))
	check.NoError(t, err)
	if err := write(t, dir); err == nil || !strings.Contains(err.Error(), "another --dir") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(filepath.Join(dir, "secret.yaml")); string(after) != string(before) {
		t.Error("the Secret has changed")
	}
}

func TestRegistrarNamesEveryHostAndTheService(t *testing.T) {
	dir := t.TempDir()
	check.NoError(t, write(t, dir))
	registrars, err := manifest.Load([]string{filepath.Join(dir, "registrar.yaml")}, nil)
	check.NoError(t, err)
	spec := registrars[0].Spec
	if instances := spec.HAProxy.Instances; len(instances) != 3 || instances[1].Address != "[2001:db8::1]:9999" {
		t.Errorf("got the instances %v", instances)
	}
	if s := spec.Service; s.Namespace != "edge" || s.Name != "gateway" || s.Port.StrVal != "https" {
		t.Errorf("got the Service %+v", s)
	}
}

func TestARegistrarOfPodsLeavesNoAddressBehind(t *testing.T) {
	o := validOptions()
	o.Pods = true
	if spec := registrar(o).Spec; !spec.TargetsPodsOf("edge", "gateway") || spec.DeletionPolicy != v1alpha1.Deregister {
		t.Errorf("got the Service %+v and the policy %q", spec.Service, spec.DeletionPolicy)
	}
}
