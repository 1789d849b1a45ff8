package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// stage runs a story's steps, and prints what happens meanwhile. After a step
// has failed the rest do nothing, so a story reads straight through.
type stage struct {
	*rig.Rig
	ctx     context.Context
	stop    context.CancelFunc
	started time.Time
	err     error

	printing   sync.Mutex
	background sync.WaitGroup
}

func newStage(ctx context.Context, r *rig.Rig) *stage {
	ctx, stop := context.WithCancel(ctx)
	return &stage{Rig: r, ctx: ctx, stop: stop, started: time.Now()}
}

func (s *stage) close() {
	s.stop()
	s.background.Wait()
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) printf(format string, args ...any) {
	s.printing.Lock()
	defer s.printing.Unlock()
	fmt.Printf(format, args...)
}

func (s *stage) title(text string) {
	if s.err == nil {
		s.printf("\n== %s\n", text)
	}
}

// report prints one thing that happened.
func (s *stage) report(source, text string) {
	s.printf("  %5.1fs  %-8s  %s\n", time.Since(s.started).Seconds(), source, text)
}

// lbreg runs a command as a user would, and shows what it prints.
func (s *stage) lbreg(args ...string) {
	s.do(func() error {
		s.printf("$ lbreg %s\n", strings.ReplaceAll(strings.Join(args, " "), s.Dir+"/", ""))
		output, err := s.Command(s.ctx, args...).CombinedOutput()
		s.printf("%s", output)
		return err
	})
}

func (s *stage) createRegistrar(registrar *v1alpha1.LBRegistrar) {
	s.do(func() error {
		_, err := s.Kube.Registrars.Create(s.ctx, registrar, metav1.CreateOptions{})
		return err
	})
}

func (s *stage) deleteNode(name string) {
	s.do(func() error { return s.Client.CoreV1().Nodes().Delete(s.ctx, name, metav1.DeleteOptions{}) })
}

func (s *stage) taintNode(name, key string) {
	s.do(func() error {
		_, err := kube.Edit(s.ctx, s.Client.CoreV1().Nodes(), name, sandbox.WithTaint(key))
		return err
	})
}

func (s *stage) createNode(name, address string) {
	s.do(func() error {
		_, err := s.CreateNode(s.ctx, name, address)
		return err
	})
}

func (s *stage) await(what string, condition func() error) {
	s.do(func() error { return check.Poll(s.ctx, what, condition) })
}

// startLbreg runs the controller until the stage closes.
func (s *stage) startLbreg() {
	s.do(func() error {
		s.printf("$ lbreg run &\n")
		controller, err := s.Run()
		if err == nil {
			s.background.Go(func() { <-s.ctx.Done(); controller.Kill() })
		}
		return err
	})
}

// explain adds the end of lbreg's log to an error.
func (s *stage) explain(err error) error {
	log, _ := os.ReadFile(s.LogFile())
	return errors.Join(err, fmt.Errorf("the end of lbreg's log:\n%s", log[max(0, len(log)-4096):]))
}

// linger says how to reach the sandbox, and keeps it up until interrupted.
func (s *stage) linger() error {
	tools, err := sandbox.ControlPlane(s.ctx)
	if err != nil {
		return err
	}
	env := filepath.Join(s.Dir, "env")
	exports := fmt.Appendf(nil, "export PATH='%s:%s':\"$PATH\"\n", filepath.Dir(s.Binary), tools)
	for _, variable := range s.Env() {
		exports = fmt.Appendf(exports, "export '%s'\n", variable)
	}
	if err := os.WriteFile(env, exports, 0o600); err != nil {
		return err
	}
	s.printf(`
The sandbox stays up until Ctrl-C. In another terminal:

  . %s    # sets KUBECONFIG, and puts kubectl and lbreg on the PATH
  kubectl get lbregistrars,nodecleans
  lbreg drain worker-3 --wait --force    # without --force, the last backend stays
  kubectl delete node worker-3

lbreg's log is %s
`, env, s.LogFile())
	<-s.ctx.Done()
	return nil
}
