package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lbreg/lbreg/internal/providers/haproxy"
	"github.com/lbreg/lbreg/internal/server/election"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// What the docs promise after a power cut.
const (
	standaloneFollows = 45 * time.Second
	knativeFollows    = 90 * time.Second
)

func (a *actor) cutLeadersNode(ctx context.Context) error {
	before, err := a.awaitOneHistory(ctx, history{})
	if err := errors.Join(err, a.apart(ctx, replicaPods)); err != nil {
		return err
	}
	lease, err := a.client.CoordinationV1().Leases(lbregNamespace).Get(ctx, election.LeaseName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	leader, err := a.client.CoreV1().Pods(lbregNamespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("the Lease names no pod: %w", err)
	}
	var during history
	err = a.cutPower(ctx, leader.Spec.NodeName, standaloneFollows, func() (err error) {
		if during, err = a.awaitOneHistory(ctx, before); err == nil && len(during.gaps) <= len(before.gaps) {
			err = errors.New("the history has no gap for the power cut")
		}
		return err
	})
	if err != nil {
		return err
	}
	// Events that only the dead replica had go in among those of the survivor.
	after, err := a.awaitOneHistory(ctx, before)
	if slices.ContainsFunc(during.events, func(id string) bool { return !slices.Contains(after.events, id) }) {
		err = errors.Join(err, errors.New("the history lacks events from while the node was off"))
	}
	return err
}

func (a *actor) cutReconcilesNode(ctx context.Context) error {
	pods, err := a.lbregPods(ctx, "app.kubernetes.io/component=reconcile")
	if err != nil || len(pods) != 1 {
		return errors.Join(err, errors.New("reconcile does not have exactly one pod"))
	}
	return a.cutPower(ctx, pods[0].Spec.NodeName, knativeFollows, func() error { return nil })
}

// cutPower turns a node off with no warning, and times how long lbreg takes to carry out a change to another.
// It calls whileOff before it turns the node on again.
func (a *actor) cutPower(ctx context.Context, name string, limit time.Duration, whileOff func() error) error {
	i := slices.IndexFunc(a.nodes, func(n *node) bool { return n.name == name })
	dead, other := a.nodes[i], a.nodes[(i+1)%len(a.nodes)]
	if err := a.awaitTraffic(ctx, other, true); err != nil {
		return err
	}
	cut := time.Now()
	if err := dead.powerOff(ctx); err != nil {
		return err
	}
	probe := a.probeAdmission(ctx)
	defer probe.stop()
	if err := exclude(ctx, other, true); err != nil {
		return err
	}
	if err := a.awaitTraffic(ctx, other, false); err != nil {
		return err
	}
	a.followed = time.Since(cut)
	if err := probe.awaitAnswers(ctx); err != nil {
		return err
	}
	if probe.stop(); probe.missed > 0 {
		a.admitted = probe.lastMiss.Sub(cut)
	}
	if a.followed > limit || a.admitted > limit {
		return fmt.Errorf("the balancer followed after %s, and admission last missed a call after %s; the limit is %s",
			a.followed, a.admitted, limit)
	}
	if err := errors.Join(whileOff(), exclude(ctx, other, false)); err != nil {
		return err
	}
	if err := errors.Join(dead.powerOn(ctx), dead.awaitReady(ctx, a.client), a.awaitLbreg(ctx)); err != nil {
		return err
	}
	return a.awaitSteady(ctx)
}

// exclude asks lbreg to take a node out of the balancer, or to put it back.
func exclude(ctx context.Context, n *node, excluded bool) error {
	if excluded {
		return kubectl(ctx, "label", "node", n.name, corev1.LabelNodeExcludeBalancers+"=true")
	}
	return kubectl(ctx, "label", "node", n.name, corev1.LabelNodeExcludeBalancers+"-")
}

// awaitTraffic asks HAProxy itself whether it sends new connections to the node.
func (s *site) awaitTraffic(ctx context.Context, n *node, want bool) error {
	balancer, err := haproxy.NewWatchers().New(haproxy.Config{Address: haproxySocket})
	if err != nil {
		return err
	}
	return check.PollFor(ctx, patience, "HAProxy to follow "+n.name, func() error {
		state, err := balancer.Read(ctx, []string{"web"})
		if err != nil {
			return err
		}
		backends := state.Sets[0].Backends
		if want != slices.ContainsFunc(backends, func(b provider.Backend) bool {
			return b.Address.String() == fmt.Sprint("10.88.0.1", n.number) && !b.Drain
		}) {
			return fmt.Errorf("it has %v", backends)
		}
		return nil
	})
}
