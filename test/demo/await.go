package main

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

func (s *stage) awaitSynced(name string) {
	s.await("the registrar to be synced", func() error {
		r, err := s.Kube.Registrars.Get(s.ctx, name, metav1.GetOptions{})
		if err == nil && !meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.SyncedCondition) {
			return fmt.Errorf("its conditions are %v", r.Status.Conditions)
		}
		return err
	})
}

func (s *stage) awaitPhase(node string, phase v1alpha1.Phase) {
	s.await(node+" to be "+string(phase), func() error {
		record, err := s.Kube.NodeCleans.Get(s.ctx, node, metav1.GetOptions{})
		if err == nil && record.Status.Phase != phase {
			return fmt.Errorf("it is %q", record.Status.Phase)
		}
		return err
	})
}
