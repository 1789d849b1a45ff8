package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/kube"
	"github.com/lbreg/lbreg/internal/ledger"
	"github.com/lbreg/lbreg/internal/phase"
)

// Clean waits until the node is clean, by the rule of its Clean condition. It reads the
// ledgers themselves, which are saved before each write, and not a status that follows them.
func (t *Tracker) Clean(ctx context.Context, target Target) error {
	if target.kind != nodeKind && target.kind != nodeCleanKind {
		return fmt.Errorf("only a node can be clean, and %s is none: give node/NAME or nodeclean/NAME", target)
	}
	w := t.newWait(target)
	uid, err := w.identify(ctx)
	if err != nil {
		return err
	}
	known := uid != ""
	verdictOn := w.whileRunning(ctx, func(views [][]*unstructured.Unstructured) (judge.Verdict, error) {
		registrars, err := joinViews(views[0], views[1])
		if err != nil {
			return judge.Verdict{}, err
		}
		v := w.cleanVerdict(ctx, registrars, uid)
		if known = known || v.State != judge.Clean; !known {
			v.Message = "no Node, NodeClean or ledger has this name: either it is gone already, or the name is wrong"
		}
		return v, nil
	})
	err = w.until(ctx, judge.Clean, verdictOn, query{resource: kube.RegistrarResource},
		query{resource: kube.LedgerResource})
	if apierrors.IsNotFound(err) {
		return kube.ErrNoCRDs
	}
	return err
}

func (w *wait) cleanVerdict(ctx context.Context, watched []*v1alpha1.LBRegistrar, uid types.UID) judge.Verdict {
	ctx, cancel := context.WithTimeout(ctx, minLookupTime)
	defer cancel()
	node, err := kube.Find(ctx, w.kube.CoreV1().Nodes().Get, w.target.name)
	blockers := blockersOf(watched, w.target.name, uid, node)
	if err == nil && len(blockers) == 0 {
		// One watch can be ahead of the other, so a live read confirms it.
		var live []*v1alpha1.LBRegistrar
		live, _, err = w.kube.ListRegistrars(ctx)
		blockers = blockersOf(live, w.target.name, uid, node)
	}
	switch {
	case len(blockers) > 0:
		return judge.Verdict{State: judge.Waiting, Message: phase.Describe(blockers)}
	case err != nil:
		return judge.Verdict{State: judge.Waiting, Message: "cannot confirm that it is clean: " + err.Error()}
	}
	return judge.Verdict{State: judge.Clean, Message: "no ledger lists it"}
}

// blockersOf is for the node with the UID. Live is the Node that has its name now, or nil.
func blockersOf(registrars []*v1alpha1.LBRegistrar, name string, uid types.UID, live *corev1.Node) []phase.Blocker {
	node := phase.Node{Name: name, UID: uid}
	if live != nil && live.UID == uid {
		node.Exists, node.Labels = true, live.Labels
	}
	return phase.Blockers(registrars, node)
}

func joinViews(registrarView, ledgerView []*unstructured.Unstructured) ([]*v1alpha1.LBRegistrar, error) {
	registrars, err := convert[v1alpha1.LBRegistrar](registrarView)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(registrars, func(a, b *v1alpha1.LBRegistrar) int { return cmp.Compare(a.Name, b.Name) })
	objects, err := convert[v1alpha1.LBLedger](ledgerView)
	return ledger.JoinAll(registrars, objects), err
}

// convert fails on an object that it cannot read, since that one may list the node.
func convert[T any](objects []*unstructured.Unstructured) ([]*T, error) {
	typed := make([]*T, len(objects))
	for i, object := range objects {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[i]); err != nil {
			return nil, fmt.Errorf("read %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return typed, nil
}

// identify returns the node's UID, or none if both the Node and the NodeClean
// are gone. While a name is being reused the two differ, and the one that was asked for counts.
func (w *wait) identify(ctx context.Context) (types.UID, error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	var live, recorded types.UID
	for _, target := range []Target{node(w.target.name), nodeClean(w.target.name)} {
		object, err := w.client.Resource(target.resource).Get(ctx, target.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("get %s: %w", target, err)
		}
		w.explainWith(object)
		if target.kind == nodeKind {
			live = object.GetUID()
		} else {
			uid, _, _ := unstructured.NestedString(object.Object, "spec", "nodeUID")
			recorded = types.UID(uid)
		}
	}
	if w.target.kind == nodeKind {
		return cmp.Or(live, recorded), nil
	}
	return cmp.Or(recorded, live), nil
}
