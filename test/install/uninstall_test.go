package install_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// The registrar has the policy Deregister, which has a finalizer and could empty the set.
func TestUninstallingInAnyOrder(t *testing.T) {
	t.Parallel()
	i := install.New(t)
	i.Deploy("standalone")
	_, err := i.CreateNode(t.Context(), "worker-1", "10.0.0.1")
	i.Must(err)
	for _, order := range []string{
		"stop,release,registrar,crds",
		"stop,registrar,crds,release",
		"stop,crds,release",
		"crds,stop,release",
		"roles,crds,stop,release",
	} {
		t.Log(order)
		s := newSite(t, i)
		s.Deploy("standalone")
		s.register()
		p := s.Start(s.Pod("deployment/lbreg")("LBREG_DATA_DIR=" + t.TempDir()))
		s.await(1)
		s.uninstall(p, order)
	}
}

func TestUninstallingKnative(t *testing.T) {
	t.Parallel()
	k := install.New(t).StartKnative(2 * time.Second)
	s := newSite(t, k.Install)
	s.addNode(1)
	s.register()
	bridge := k.StartBridge()
	s.await(1)
	s.uninstall(bridge, "crds,stop,release,knative")
}

// uninstall takes the steps in order, which must remove the CRDs and leave the backend.
func (s site) uninstall(p *install.Process, order string) {
	s.t.Helper()
	for step := range strings.SplitSeq(order, ",") {
		s.take(p, step)
	}
	check.Eventually(s.t, "the CRDs to go after "+order, func() error {
		if left := s.Ctl("get", "crds", "--output=name"); strings.Contains(left, v1alpha1.GroupVersion.Group) {
			return errors.New(left)
		}
		return nil
	})
	if err := s.holds(1); err != nil {
		s.t.Errorf("%s: %v", order, err)
	}
}

func (s site) take(p *install.Process, step string) {
	s.t.Helper()
	switch step {
	case "stop":
		p.Stop()
	case "registrar":
		s.Ctl("delete", "--wait=false", "lbregistrar", "web")
	case "crds":
		s.Ctl("delete", "--wait=false", "--filename", s.Path("deploy/crds"))
	case "roles":
		s.Ctl("delete", "--filename", s.Path("deploy/base/roles.yaml"))
	case "knative":
		s.Ctl("delete", "--wait=false", "--ignore-not-found", "--kustomize", s.Path("deploy/knative"))
	case "release":
		if output, err := s.Lbreg("release", "--all"); err != nil {
			s.t.Fatalf("lbreg release --all: %v\n%s", err, output)
		}
	default:
		s.t.Fatalf("there is no step %q", step)
	}
}
