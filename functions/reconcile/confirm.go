package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/projection"
	"github.com/lbreg/lbreg/internal/target"
)

// errSnapshotDiffers means that the API server does not agree with the snapshot.
var errSnapshotDiffers = errors.New("the snapshot differs from the cluster")

// confirm asks the API server itself whether what the write rests on is still true.
func (s *balancerSync) confirm(ctx context.Context, d *decision) error {
	var nodeDiffers, podDiffers func(event.Change) bool
	err := s.Parallel.All(
		func() error { return s.confirmRegistrar(ctx, d.registrar) },
		func() (err error) { nodeDiffers, err = s.checkNodes(ctx, d); return err },
		func() (err error) { podDiffers, err = s.checkPods(ctx, d); return err },
	)
	if err != nil {
		return err
	}
	outdated := slices.DeleteFunc(slices.Clone(d.set.Changes),
		func(c event.Change) bool { return !nodeDiffers(c) && !podDiffers(c) })
	if len(outdated) == 0 {
		return nil
	}
	onlyAdditions := !slices.ContainsFunc(outdated, func(c event.Change) bool { return c.Action != v1alpha1.ActionAdd })
	if !onlyAdditions || len(outdated) == len(d.set.Changes) {
		return fmt.Errorf("%w about %s", errSnapshotDiffers, outdated[0].Owner())
	}
	d.leaveOut(outdated)
	return nil
}

// leaveOut takes additions out of the write. No other change relies on one, and
// while nodes come and go, withdrawing each whole write would starve the rest.
func (d *decision) leaveOut(additions []event.Change) {
	backends := ledger.FindSet(&d.record, d.set.Name).Backends
	for _, addition := range additions {
		ledger.FindBackend(backends, addition.Address).Pending = ""
	}
	d.set.Changes = slices.DeleteFunc(d.set.Changes, func(c event.Change) bool {
		return ledger.FindBackend(backends, c.Address).Pending == ""
	})
	d.record.Write.Summary = ledger.Summarize(d.set.Changes)
	d.inputHash = func() string { return "" } // a replay of the input would have the additions too
}

// confirmRegistrar fails if the registrar has been edited, suspended or deleted, which raises its generation.
// Under Retain it also adds the finalizer before a drain.
func (s *balancerSync) confirmRegistrar(ctx context.Context, r *registrar) error {
	unchanged := func(live *v1alpha1.LBRegistrar) bool {
		return live.UID == r.UID && live.Generation == r.Generation && !live.Suspended()
	}
	live, err := kube.Edit(ctx, s.Kube.Registrars, r.Name, func(live *v1alpha1.LBRegistrar) {
		if unchanged(live) && r.needsFinalizer() {
			kube.SetFinalizer(live, v1alpha1.DeregisterFinalizer, true)
		}
	})
	if apierrors.IsNotFound(err) || err == nil && !unchanged(live) {
		return errChanged
	}
	if err != nil {
		return fmt.Errorf("check the registrar: %w", err)
	}
	return nil
}

// checkNodes returns a test of whether a change's node differs from the snapshot. It
// checks additions, and backends that leave because the node or its address is gone.
func (s *balancerSync) checkNodes(ctx context.Context, d *decision) (differs func(event.Change) bool, err error) {
	checked := func(c event.Change) bool {
		gone := c.NodeUID != "" && s.cluster.Machine(c.Node, c.NodeUID) == nil
		return gone || c.Action == v1alpha1.ActionAdd || c.Reason == v1alpha1.ReasonAddressChanged
	}
	var names []string
	for _, c := range d.set.Changes {
		if checked(c) {
			names = append(names, c.Node)
		}
	}
	var selector string
	if parsed, err := target.Selector(&d.Spec); err == nil {
		selector = parsed.String()
	}
	live, err := s.Kube.LiveNodes(ctx, selector, names...)
	return func(c event.Change) bool {
		node := live[c.Node]
		if node != nil && node.UID != c.NodeUID {
			node = nil
		}
		return checked(c) && !sameNode(s.cluster.Machine(c.Node, c.NodeUID), node)
	}, err
}

// checkPods returns a test of whether a pod that is added is stopping, or has lost its address.
// Removals need no check: the snapshot calls a pod gone only when the API server has said so.
func (s *balancerSync) checkPods(ctx context.Context, d *decision) (differs func(event.Change) bool, err error) {
	checked := func(c event.Change) bool { return c.Action == v1alpha1.ActionAdd && c.PodUID != "" }
	byService := map[string][]string{}
	for _, c := range d.set.Changes {
		if pod := s.cluster.Pod(c.Pod, c.PodUID); checked(c) {
			service := ""
			if len(pod.Services) > 0 {
				service = pod.Services[0]
			}
			byService[service] = append(byService[service], pod.Name)
		}
	}
	live := map[string]*corev1.Pod{}
	for _, key := range slices.Sorted(maps.Keys(byService)) {
		namespace, name, _ := strings.Cut(key, "/")
		selector := cmp.Or(s.cluster.Service(namespace, name), &event.Service{}).Selector
		pods, err := s.Kube.LivePods(ctx, namespace, selector, byService[key]...)
		if err != nil {
			return nil, err
		}
		maps.Copy(live, pods)
	}
	return func(c event.Change) bool {
		pod := live[c.Pod]
		return checked(c) && (pod == nil || pod.UID != c.PodUID || kube.PodIsFinished(pod) ||
			pod.DeletionTimestamp != nil && !s.cluster.Pod(c.Pod, c.PodUID).Terminating ||
			!slices.Contains(projection.PodAddresses(pod), c.After.Address))
	}, nil
}

// sameNode reports whether both are absent, or both have the same addresses.
func sameNode(seen *event.Node, live *corev1.Node) bool {
	if seen == nil || live == nil {
		return seen == nil && live == nil
	}
	addresses := projection.Addresses(live)
	return len(seen.Addresses) == len(addresses) &&
		!slices.ContainsFunc(seen.Addresses,
			func(a v1alpha1.NodeAddress) bool { return !slices.Contains(addresses, a) })
}

// withdraw takes a write that was not confirmed out of the ledger.
func (s *balancerSync) withdraw(ctx context.Context, d *decision, cause error) error {
	s.Log.InfoContext(ctx, "withdrew a write", "registrar", d.Name, "changes", d.record.Write.Summary, "reason", cause)
	ledger.Withdraw(&d.record)
	if errors.Is(cause, errSnapshotDiffers) {
		s.again(2 * time.Second) // the bridge's own wake-up will come first
		cause = nil
	}
	if err := s.save(ctx, d.registrar); err != nil {
		return err
	}
	return cause
}
