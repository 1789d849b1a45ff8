package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// admissionProbe asks the API server to admit a pod of the app, again and again. Only lbreg gives it a gate.
type admissionProbe struct {
	stop func()

	mu sync.Mutex
	// missed counts the calls that lbreg did not answer, and answered those since the last of them.
	missed, answered int
	lastMiss         time.Time
}

func (s *site) probeAdmission(ctx context.Context) *admissionProbe {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: trial.AppImage}}},
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	p := &admissionProbe{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			began := time.Now()
			admitted, err := s.client.CoreV1().Pods("shop").
				Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.answered++; ctx.Err() == nil && (err != nil || len(admitted.Spec.ReadinessGates) == 0) {
				p.missed, p.answered, p.lastMiss = p.missed+1, 0, time.Now()
				appendLog("failures",
					fmt.Sprintf("%s to %s: admission did not answer: %v\n", clock(began), clock(p.lastMiss), err))
			}
		}, 200*time.Millisecond)
	})
	return p
}

// awaitAnswers waits for more answers in a row than luck would give while one of two pods is dead.
func (p *admissionProbe) awaitAnswers(ctx context.Context) error {
	return check.PollFor(ctx, patience, "admission to answer", func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.answered < 30 {
			return fmt.Errorf("it has answered %d calls since it last missed one", p.answered)
		}
		return nil
	})
}
