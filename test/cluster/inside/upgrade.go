package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lbreg/lbreg/test/cluster/trial"
)

// upgradeLbreg starts a drain under the release, which the new version must finish and then undo.
func (a *actor) upgradeLbreg(ctx context.Context) error {
	n := a.nodes[0]
	if err := errors.Join(exclude(ctx, n, true), a.awaitTraffic(ctx, n, false)); err != nil {
		return err
	}
	if err := a.timed(func() error { return a.installStandalone(ctx, trial.DeployDir, trial.LbregImage) }); err != nil {
		return err
	}
	return errors.Join(a.awaitTraffic(ctx, n, false), exclude(ctx, n, false), a.awaitTraffic(ctx, n, true))
}

// restartLbreg rolls both Deployments at once, as every upgrade does. It rolls the app for as long
// as that takes, and admission must miss no call.
func (a *actor) restartLbreg(ctx context.Context) error {
	probe := a.probeAdmission(ctx)
	defer probe.stop()
	both, ctx := errgroup.WithContext(ctx)
	restarting, restarted := context.WithCancel(ctx)
	both.Go(func() error {
		defer restarted()
		return errors.Join(kubectl(ctx, "-n", lbregNamespace, "rollout", "restart", "deployment"), a.awaitLbreg(ctx))
	})
	both.Go(func() (err error) {
		for err == nil && restarting.Err() == nil {
			err = a.do(ctx, trial.Rollout)
		}
		return err
	})
	err := both.Wait()
	if probe.stop(); err == nil && probe.missed > 0 {
		return fmt.Errorf("admission missed %d calls, the last at %s", probe.missed, clock(probe.lastMiss))
	}
	return err
}

// replaceLbreg fails unless the history goes on after replace, in replicas on different nodes.
func (a *actor) replaceLbreg(ctx context.Context, replace func(context.Context) error) error {
	before, err := a.awaitOneHistory(ctx, history{})
	if err != nil {
		return err
	}
	if err := replace(ctx); err != nil {
		return err
	}
	if err := a.awaitSteady(ctx); err != nil {
		return err
	}
	after, err := a.awaitOneHistory(ctx, before)
	// A change between two leaders makes a gap, but no other kind is true.
	isFalse := func(reason string) bool { return !strings.Contains(reason, "not running") }
	if i := slices.IndexFunc(after.gaps, isFalse); i >= 0 {
		err = errors.Join(err, fmt.Errorf("the history has the gap %q", after.gaps[i]))
	}
	return errors.Join(err, a.apart(ctx, replicaPods))
}

// moveToOneNode shows that both replicas start on a cluster of one node, and keep their history over a full stop.
func (a *actor) moveToOneNode(ctx context.Context) error {
	before, err := a.awaitOneHistory(ctx, history{})
	if err != nil {
		return err
	}
	others := []string{a.nodes[1].name, a.nodes[2].name}
	err = errors.Join(kubectl(ctx, append([]string{"cordon"}, others...)...),
		kubectl(ctx, "-n", lbregNamespace, "delete", "pods", "--selector="+replicaPods), a.awaitLbreg(ctx),
		kubectl(ctx, append([]string{"uncordon"}, others...)...))
	if err != nil {
		return err
	}
	_, err = a.awaitOneHistory(ctx, before)
	return err
}

// apart fails if two of the pods are on one node.
func (s *site) apart(ctx context.Context, selector string) error {
	pods, err := s.lbregPods(ctx, selector)
	taken := map[string]string{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		if other := taken[node]; other != "" && node != "" {
			return fmt.Errorf("%s and %s are both on %s", other, pod.Name, node)
		}
		taken[node] = pod.Name
	}
	return err
}
