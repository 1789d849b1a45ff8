package install_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/ocisim"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// site is an install with one balancer, which the registrar "web" fills.
type site struct {
	*install.Install
	t        *testing.T
	balancer *ocisim.Balancer
}

var sites atomic.Int32

func newSite(t *testing.T, i *install.Install) site {
	balancer := i.Sim.AddBalancer(ocisim.LoadBalancerID(fmt.Sprint("site", sites.Add(1))))
	balancer.AddSet("web", ocisim.SetOptions{})
	return site{i, t, balancer}
}

func (s site) register() {
	s.t.Helper()
	registrar := rig.Registrar("web", s.balancer.ID, "web", 30080)
	registrar.Spec.DeletionPolicy = v1alpha1.Deregister
	_, err := s.Kube.Registrars.Create(s.t.Context(), registrar, metav1.CreateOptions{})
	s.Must(err)
}

func (s site) addNode(n int) {
	s.t.Helper()
	_, err := s.CreateNode(s.t.Context(), fmt.Sprint("worker-", n), fmt.Sprint("10.0.0.", n))
	s.Must(err)
}

func (s site) holds(nodes ...int) error {
	var want []string
	for _, n := range nodes {
		want = append(want, fmt.Sprintf("10.0.0.%d:30080", n))
	}
	if got := s.balancer.Endpoints("web"); !slices.Equal(got, want) {
		return fmt.Errorf("the set has %v, want %v", got, want)
	}
	return nil
}

// await waits until every component has done its part for exactly these nodes.
func (s site) await(nodes ...int) {
	s.t.Helper()
	check.Eventually(s.t, "the set, the status and the NodeCleans", func() error {
		if err := s.holds(nodes...); err != nil {
			return err
		}
		r, err := s.Kube.Registrars.Get(s.t.Context(), "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if r.Status.Phase != v1alpha1.RegistrarReady || int(r.Status.Backends.Registered) != len(nodes) {
			return fmt.Errorf("the conditions are %v", r.Status.Conditions)
		}
		records, err := s.Kube.NodeCleans.List(s.t.Context(), metav1.ListOptions{})
		if err == nil && (len(records.Items) != len(nodes) ||
			slices.ContainsFunc(records.Items, func(r v1alpha1.NodeClean) bool { return r.Status.Phase == "" })) {
			err = fmt.Errorf("the NodeCleans are %v", records.Items)
		}
		return err
	})
}

// awaitPage polls, because a probe gives its checks only two seconds.
func (s site) awaitPage(url, want string) {
	s.t.Helper()
	check.Eventually(s.t, url, func() error {
		body, err := install.Get(url)
		if err == nil && !strings.Contains(body, want) {
			err = fmt.Errorf("want %q in:\n%s", want, body)
		}
		return err
	})
}

// nothingRefused fails if a component has run into its own permissions.
func (s site) nothingRefused() {
	s.t.Helper()
	for line := range strings.Lines(s.Logs()) {
		if strings.Contains(line, "is forbidden") || strings.Contains(strings.ToLower(line), "permissions violation") {
			s.t.Error(line)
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
