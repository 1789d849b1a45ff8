// Package judge says whether a Kubernetes object is ready. It is pure: objects
// and rules go in, and a verdict comes out.
package judge

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// State is how a wait stands. Every state but Waiting ends it.
type State string

// The states that an object can be in.
const (
	Waiting State = "Waiting"
	Ready   State = "Ready"
	Clean   State = "Clean"
	Failed  State = "Failed"
	Deleted State = "Deleted"
)

// Verdict is a state, and what was seen.
type Verdict struct {
	State   State
	Message string
}

func verdict(state State, format string, args ...any) Verdict {
	return Verdict{state, fmt.Sprintf(format, args...)}
}

// Readiness asks the first of these that knows the object's kind: the user's
// own rules, the built-in ones, and the usual conditions and phases.
func Readiness(object *unstructured.Unstructured, own Rules) Verdict {
	if object.GetDeletionTimestamp() != nil {
		return Deletion(object)
	}
	if v, behind := lagging(object); behind {
		return v
	}
	for _, rules := range []Rules{own, builtIn()} {
		if rules = rules.For(object.GroupVersionKind().GroupKind()); len(rules) > 0 {
			return withGate(rules.judge(withoutStaleConditions(object)), object)
		}
	}
	return byConvention(object)
}

// withGate adds what lbreg's readiness gate waits for, which a pod's Ready condition does not say.
func withGate(v Verdict, object *unstructured.Unstructured) Verdict {
	if gate, found := conditionsOf(object).find(v1alpha1.ServingGate); found && !gate.holds() && v.State == Waiting {
		v.Message += "; " + gate.String()
	}
	return v
}

// Deletion says why an object is still there.
func Deletion(object *unstructured.Unstructured) Verdict {
	switch finalizers := object.GetFinalizers(); {
	case object.GetDeletionTimestamp() == nil:
		return verdict(Waiting, "it exists, and is not being deleted")
	case len(finalizers) > 0:
		return verdict(Waiting, "it is being deleted, and waits for the finalizers %s", strings.Join(finalizers, ", "))
	}
	return verdict(Waiting, "it is being deleted")
}

// Condition gives the state of the condition's own name once that is True at
// the current generation. Until then, Stalled is a failure.
func Condition(object *unstructured.Unstructured, conditionType string) Verdict {
	if v, behind := lagging(object); behind {
		return v
	}
	conditions := conditionsOf(object)
	c, found := conditions.find(conditionType)
	stalled, _ := conditions.find(v1alpha1.StalledCondition)
	switch {
	case c.holds():
		return Verdict{State(conditionType), c.String()}
	case stalled.holds():
		return Verdict{Failed, stalled.String()}
	case !found:
		return verdict(Waiting, "it has no condition %s yet", conditionType)
	}
	if phase, _, _ := unstructured.NestedString(object.Object, "status", "phase"); phase != "" {
		return verdict(Waiting, "phase %s; %s", phase, c)
	}
	return Verdict{Waiting, c.String()}
}

// lagging reports whether the status describes an older spec.
func lagging(object *unstructured.Unstructured) (Verdict, bool) {
	observed, found, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return verdict(Waiting, "its controller has not seen generation %d yet", object.GetGeneration()),
		found && observed < object.GetGeneration()
}
