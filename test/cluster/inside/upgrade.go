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

func (a *actor) upgradeLbreg(ctx context.Context) error {
	return a.installStandalone(ctx, trial.DeployDir, trial.LbregImage)
}

// restartLbreg rolls both Deployments at once, as every upgrade does.
func (a *actor) restartLbreg(ctx context.Context) error {
	if err := kubectl(ctx, "-n", lbregNamespace, "rollout", "restart", "deployment"); err != nil {
		return err
	}
	return a.awaitLbreg(ctx)
}

// replaceLbreg rolls the app for as long as replace takes. Admission must miss no call, and the history no event.
func (a *actor) replaceLbreg(ctx context.Context, replace func(context.Context) error) error {
	before, err := a.awaitOneHistory(ctx, history{})
	if err != nil {
		return err
	}
	probe := a.probeAdmission(ctx)
	defer probe.stop()
	both, bothCtx := errgroup.WithContext(ctx)
	replacing, replaced := context.WithCancel(bothCtx)
	both.Go(func() error { defer replaced(); return replace(bothCtx) })
	both.Go(func() (err error) {
		for err == nil && replacing.Err() == nil {
			err = a.do(bothCtx, trial.Rollout)
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	if probe.stop(); probe.missed > 0 {
		return fmt.Errorf("admission missed %d calls, the last at %s", probe.missed, clock(probe.lastMiss))
	}
	if err := a.awaitSteady(ctx); err != nil {
		return err
	}
	after, err := a.awaitOneHistory(ctx, before)
	// A change between two leaders makes a gap, but no other kind is true.
	if i := slices.IndexFunc(after.gaps, func(reason string) bool { return !strings.Contains(reason, "not running") }); i >= 0 {
		err = errors.Join(err, fmt.Errorf("the history has the gap %q", after.gaps[i]))
	}
	return errors.Join(err, a.apart(ctx, replicaPods))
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
