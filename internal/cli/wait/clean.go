package wait

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/kube"
)

// Clean waits until no ledger lists the node. It reads the ledgers themselves,
// which are written before the balancers are, and not a status that trails them.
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
	err = w.until(ctx, judge.Clean, query{resource: kube.RegistrarResource}, func(objects []*unstructured.Unstructured) (judge.Verdict, error) {
		registrars := make([]*v1alpha1.LBRegistrar, len(objects))
		for i, object := range objects {
			// One that cannot be read may hold the node.
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &registrars[i]); err != nil {
				return judge.Verdict{}, fmt.Errorf("read the registrar %s: %w", object.GetName(), err)
			}
		}
		v := judge.Ledgers(registrars, target.name, uid)
		if known = known || v.State != judge.Clean; !known {
			v.Message = "no Node, NodeClean or ledger has this name: either it is gone already, or the name is wrong"
		}
		return v, nil
	})
	if apierrors.IsNotFound(err) {
		return kube.ErrNoCRDs
	}
	return err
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
