package install_test

import (
	"fmt"
	"strings"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// changesOneAnnotationOfANode checks the policy that limits what a ServiceAccount may patch.
func (s site) changesOneAnnotationOfANode(account string) {
	_, err := s.CreateNode(s.t.Context(), "spare", "10.0.9.9", sandbox.NotReady())
	s.Must(err)
	s.Ctl("annotate", "node", "spare", "team=edge")
	patch := func(patch string) error {
		_, err := s.Kubectl(s.t.Context(), "patch", "node", "spare", "--type=merge", "--dry-run=server",
			"--as=system:serviceaccount:"+rig.Namespace+":"+account, "--patch="+patch)
		return err
	}
	for _, forbidden := range []string{
		`{"spec":{"unschedulable":true}}`,
		`{"metadata":{"labels":{"pool":"other"}}}`,
		`{"metadata":{"finalizers":["example.com/keep"]}}`,
		`{"metadata":{"annotations":{"other":"new"}}}`,
		`{"metadata":{"annotations":{"team":"changed"}}}`,
		`{"metadata":{"annotations":{"team":null}}}`,
	} {
		// The API server takes a moment to load a new policy.
		check.Eventually(s.t, "the refusal of "+forbidden, func() error {
			if err := patch(forbidden); err == nil || !strings.Contains(err.Error(), "lbreg may change only") {
				return fmt.Errorf("got %w", err)
			}
			return nil
		})
	}
	s.Must(patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.DelayDeletionAnnotation)))
	s.Ctl("delete", "node", "spare")
}
