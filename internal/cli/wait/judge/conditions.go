package judge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// condition is read field by field, since not every kind's is a metav1.Condition.
type condition struct {
	kind, status, reason, message string
	// stale means that it describes an older spec.
	stale bool
}

type conditions []condition

// conditionsOf has one for each entry of status.conditions.
func conditionsOf(object *unstructured.Unstructured) conditions {
	entries, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	all := make(conditions, len(entries))
	for i, entry := range entries {
		fields, _ := entry.(map[string]any)
		text := func(name string) string {
			value, _ := fields[name].(string)
			return value
		}
		observed, _ := fields["observedGeneration"].(int64)
		outdated := observed > 0 && observed < object.GetGeneration()
		all[i] = condition{text("type"), text("status"), text("reason"), text("message"), outdated}
	}
	return all
}

func (all conditions) find(kind string) (condition, bool) {
	i := slices.IndexFunc(all, func(c condition) bool { return strings.EqualFold(c.kind, kind) })
	if i < 0 {
		return condition{}, false
	}
	return all[i], true
}

func (c condition) holds() bool { return !c.stale && strings.EqualFold(c.status, "True") }

func (c condition) String() string {
	if c.stale {
		return c.kind + " describes an older generation"
	}
	text := fmt.Sprintf("%s is %s", c.kind, c.status)
	if c.reason != "" {
		text += " (" + c.reason + ")"
	}
	if c.message != "" {
		text += ": " + c.message
	}
	return text
}

// withoutStaleConditions returns a copy for JSONPaths, which cannot compare generations.
func withoutStaleConditions(object *unstructured.Unstructured) *unstructured.Unstructured {
	entries, found, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	if !found {
		return object
	}
	var current []any
	for i, c := range conditionsOf(object) {
		if !c.stale {
			current = append(current, entries[i])
		}
	}
	object = object.DeepCopy()
	_ = unstructured.SetNestedSlice(object.Object, current, "status", "conditions") // The path was just read.
	return object
}
