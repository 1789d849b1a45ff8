package oncall_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/cli/doctor"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

var shopNodes = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": "shop"}}

// start runs one lbreg with the shipped account, as if it were both pods.
func (s site) start(args ...string) *install.Process {
	s.t.Helper()
	kubeconfig, err := s.ServiceAccountKubeconfig(s.t.Context(), s.namespace, "lbreg")
	s.Must(err)
	cmd := s.Command(s.t.Context(), append([]string{"run"}, args...)...)
	cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig, "LBREG_NAMESPACE="+s.namespace,
		"LBREG_ADMISSION_URL=https://"+s.Port().String())
	return s.Start(cmd)
}

// startStandalone returns an install that works, with the registrar shop.
func (s site) startStandalone() (*install.Process, *ocisim.Balancer) {
	s.t.Helper()
	s.applyStandalone()
	s.addPod("deployment/lbreg", first, "host-1", s.NATSURL())
	s.addPod("deployment/lbreg-2", second, "host-2", s.NATSURL())
	lbreg := s.start()
	passwords, err := bus.LocalPasswords(s.t.Context(), netip.MustParseAddrPort(strings.TrimPrefix(s.NATSURL(), "nats://")))
	s.Must(err)
	s.Must(s.PutSecret(s.t.Context(), s.namespace, "lbreg-nats-reader", map[string][]byte{"password": []byte(passwords.Reader)}))
	s.putKey(ocisim.DefaultKey().PEM)
	return lbreg, s.register()
}

func (s site) putKey(key []byte) {
	s.t.Helper()
	s.Must(s.PutSecret(s.t.Context(), s.namespace, rig.KeySecret, map[string][]byte{rig.KeyField: key}))
}

func (s site) register() *ocisim.Balancer {
	s.t.Helper()
	_, err := s.CreateNode(s.t.Context(), "worker-1", "10.0.0.1", sandbox.WithLabel("pool", "shop"))
	s.Must(err)
	balancer := s.Sim.AddBalancer(ocisim.LoadBalancerID(strings.ToLower(s.t.Name())))
	balancer.AddSet("web", ocisim.SetOptions{})
	registrar := rig.Registrar("shop", balancer.ID, "web", 30080)
	registrar.Spec.APIKey.PrivateKey.Namespace = ""
	registrar.Spec.NodeSelector = shopNodes
	_, err = s.Kube.Registrars.Create(s.t.Context(), registrar, metav1.CreateOptions{})
	s.Must(err)
	s.await("wait nodeclean/worker-1 --timeout=5s")
	return balancer
}

// diagnose waits until lbreg doctor has a finding that matches "result check: message", and returns it.
func (s site) diagnose(pattern string) (found doctor.Finding) {
	s.t.Helper()
	check.Eventually(s.t, pattern, func() error {
		r := s.run("doctor --timeout=2s -o json")
		var findings []doctor.Finding
		if err := json.Unmarshal([]byte(r.stdout), &findings); err != nil {
			return fmt.Errorf("%+v: %w", r, err)
		}
		s.checkContract(findings, r.code)
		i := slices.IndexFunc(findings, func(f doctor.Finding) bool {
			return regexp.MustCompile("^" + pattern).MatchString(fmt.Sprintf("%s %s: %s", f.Result, f.Check, f.Message))
		})
		if i < 0 {
			return errors.New(r.stdout)
		}
		found = findings[i]
		return nil
	})
	return found
}

// checkContract holds for every run: all but a pass has a fix, and exit code 0 leaves nothing unchecked.
func (s site) checkContract(findings []doctor.Finding, code int) {
	s.t.Helper()
	want := 0
	for _, f := range findings {
		if (f.Fix == "") != (f.Result == doctor.OK) {
			s.t.Errorf("%+v has the wrong fix", f)
		}
		if f.Result == doctor.Failed {
			want = 1
		} else if f.Result == doctor.Unknown && want == 0 {
			want = 2
		}
	}
	if code != want {
		s.t.Errorf("got exit code %d for %+v", code, findings)
	}
}

// follow runs a fix that is all kubectl commands.
func (s site) follow(fix string) {
	s.t.Helper()
	for command := range strings.SplitSeq(fix, " && ") {
		s.Ctl(strings.Fields(strings.TrimPrefix(command, "kubectl "))...)
	}
}
