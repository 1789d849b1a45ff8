package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	if target.kind == podKind {
		return t.cleanPod(ctx, target)
	}
	if target.kind != nodeKind && target.kind != nodeCleanKind {
		return fmt.Errorf("only a node can be clean, or a pod that is a backend, and %s is neither: "+
			"give node/NAME, nodeclean/NAME or pod/NAME", target)
	}
	w := t.newWait(target)
	uid, err := w.identify(ctx)
	if err != nil {
		return err
	}
	return w.untilClean(ctx, uid != "", "Node, NodeClean", func(ctx context.Context) (phase.Node, error) {
		node := phase.Node{Name: target.name, UID: uid}
		live, err := kube.Find(ctx, w.kube.CoreV1().Nodes().Get, target.name)
		if live != nil && live.UID == uid {
			node.Exists, node.Labels = true, live.Labels
		}
		return node, err
	})
}

// lookUp returns the node or pod that is waited for, as it is now.
type lookUp func(context.Context) (phase.Node, error)

// untilClean is told whether an object of the named kinds had the target's name at the start.
func (w *wait) untilClean(ctx context.Context, known bool, kinds string, look lookUp) error {
	verdictOn := w.whileRunning(ctx, func(views [][]*unstructured.Unstructured) (judge.Verdict, error) {
		registrars, err := joinViews(views[0], views[1])
		if err != nil {
			return judge.Verdict{}, err
		}
		v := w.cleanVerdict(ctx, registrars, look)
		if known = known || v.State != judge.Clean; !known {
			v.Message = "no " + kinds + " or ledger has this name: either it is gone already, or the name is wrong"
		}
		return v, nil
	})
	err := w.until(ctx, judge.Clean, verdictOn, query{resource: kube.RegistrarResource},
		query{resource: kube.LedgerResource})
	if apierrors.IsNotFound(err) {
		return kube.ErrNoCRDs
	}
	return err
}

func (w *wait) cleanVerdict(ctx context.Context, watched []*v1alpha1.LBRegistrar, look lookUp) judge.Verdict {
	ctx, cancel := context.WithTimeout(ctx, minLookupTime)
	defer cancel()
	node, err := look(ctx)
	blockers := phase.Blockers(watched, node)
	if err == nil && len(blockers) == 0 {
		// One watch can be ahead of the other, so a live read confirms it.
		var live []*v1alpha1.LBRegistrar
		live, _, err = w.kube.ListRegistrars(ctx)
		blockers = phase.Blockers(live, node)
	}
	switch {
	case len(blockers) > 0:
		return judge.Verdict{State: judge.Waiting, Message: phase.Describe(blockers)}
	case err != nil:
		return judge.Verdict{State: judge.Waiting, Message: "cannot confirm that it is clean: " + err.Error()}
	}
	return judge.Verdict{State: judge.Clean, Message: "no ledger lists it"}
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
