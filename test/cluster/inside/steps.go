package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

// How many requests are sent before an action, while a machine is off, and after all is steady again.
const (
	warmUp   = 200
	downtime = 500
	coolDown = 300
)

// take runs one step under load, and leaves the site as it found it.
func (s *site) take(step trial.Step) (result trial.Result, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTime)
	defer cancel()
	if step.Mode == trial.Without && s.admission {
		if err := s.turnAdmissionOff(ctx); err != nil {
			return result, err
		}
	}
	appendLog("commands", fmt.Sprintf("%s: %s\n", clock(time.Now()), step))
	// Under Cluster, a balancer that has nodes cannot end the connections to one pod.
	traffic := startLoad(s.Policy == "Local" || s.Pods, s.destination)
	defer traffic.stop()
	if err := traffic.await(ctx, warmUp); err != nil {
		return result, err
	}

	a := &actor{site: s, load: traffic}
	killed := step.Mode == trial.KilledBefore || step.Mode == trial.KilledDuring
	both, bothCtx := errgroup.WithContext(ctx)
	switch step.Mode {
	case trial.KilledBefore:
		s.lbreg.Kill()
	case trial.KilledDuring:
		both.Go(func() error { return s.killDuringHold(bothCtx) })
	default:
	}
	both.Go(func() error { return a.do(bothCtx, step.Action) })
	if err := both.Wait(); err != nil {
		return result, err
	}
	if killed {
		if err := s.restartOnceAppIsWhole(ctx); err != nil {
			return result, err
		}
	}
	if err := errors.Join(s.awaitSteady(ctx), traffic.await(ctx, coolDown)); err != nil {
		return result, err
	}
	result = traffic.stop()
	result.Step, result.Took, result.Followed, result.Admitted = step, a.longest, a.followed, a.admitted
	if step.Action == trial.ScaleIn {
		err = errors.Join(s.scale(ctx, 3), s.awaitSteady(ctx))
	}
	return result, err
}

// restartOnceAppIsWhole shows that the action finished without lbreg.
func (s *site) restartOnceAppIsWhole(ctx context.Context) error {
	if err := s.awaitApp(ctx); err != nil {
		return err
	}
	return s.startLbreg(ctx, true)
}

// actor does what an operator would, and times it.
type actor struct {
	*site
	load    *load
	longest time.Duration
	// followed and admitted are those of a [trial.Result].
	followed, admitted time.Duration
}

func (a *actor) do(ctx context.Context, action trial.Action) error {
	if script, ok := a.Scripts[action]; ok {
		return a.timed(func() error { return runScript(ctx, script) })
	}
	switch action {
	case trial.RebootOne:
		nodes, err := a.appNodes(ctx)
		for _, n := range a.nodes {
			if nodes.Has(n.name) {
				return a.reboot(ctx, n)
			}
		}
		return fmt.Errorf("no node runs the app: %w", err)
	case trial.RebootAll:
		for _, n := range a.nodes {
			if err := a.reboot(ctx, n); err != nil {
				return err
			}
		}
		return nil
	case trial.Rollout:
		return a.timed(func() error {
			return errors.Join(kubectl(ctx, "-n", "shop", "rollout", "restart", a.app()),
				kubectl(ctx, "-n", "shop", "rollout", "status", a.app()))
		})
	case trial.DeletePod:
		pods, err := a.client.CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		return a.timed(func() error { return kubectl(ctx, "-n", "shop", "delete", "pod", pods.Items[0].Name) })
	case trial.SwitchTargets:
		return a.timed(func() error { return a.switchTargets(ctx) })
	case trial.ScaleIn:
		return a.timed(func() error {
			return errors.Join(a.scale(ctx, 2), a.awaitApp(ctx))
		})
	case trial.UpgradeLbreg:
		return a.replaceLbreg(ctx, a.upgradeLbreg)
	case trial.RestartLbreg:
		return a.replaceLbreg(ctx, a.restartLbreg)
	case trial.MoveToOneNode:
		return a.moveToOneNode(ctx)
	case trial.CutLeadersNode:
		return a.cutLeadersNode(ctx)
	case trial.CutReconcileNode:
		return a.cutReconcilesNode(ctx)
	case trial.AskOnCall:
		return a.askOnCall(ctx)
	case trial.DrainNATSNode:
		return a.drainNATSNode(ctx)
	}
	return fmt.Errorf("the action %q is unknown", action)
}

// reboot does what kured does. Like kured, it goes on to the next node without waiting for the balancer.
func (a *actor) reboot(ctx context.Context, n *node) error {
	if err := a.timed(func() error { return kubectl(ctx, "drain", n.name, "--ignore-daemonsets", "--force") }); err != nil {
		return err
	}
	if err := errors.Join(n.powerOff(ctx), a.load.await(ctx, downtime), n.powerOn(ctx)); err != nil {
		return err
	}
	if err := errors.Join(n.awaitReady(ctx, a.client), kubectl(ctx, "uncordon", n.name)); err != nil {
		return err
	}
	if a.InCluster {
		return a.awaitLbreg(ctx) // a real machine takes longer to boot than the pod does to move
	}
	return nil
}

func (a *actor) timed(do func() error) error {
	began := time.Now()
	err := do()
	a.longest = max(a.longest, time.Since(began))
	return err
}
