package judge

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// The usual words, strongest first.
var (
	failedConditions = []string{"Stalled", "Failed"}
	readyConditions  = []string{
		"Ready", "Available", "Succeeded", "Complete", "Completed", "Established", "Programmed", "Healthy",
	}

	phaseFields = []string{"phase", "state", "status", "health"}
	readyPhases = values{
		"Ready", "Running", "Active", "Available", "Bound", "Succeeded", "Complete", "Completed", "Healthy", "Green",
	}
	failedPhases = values{"Failed", "Error", "Lost"}
)

// byConvention never takes silence for readiness: a new object has no status
// until its controller has seen it.
func byConvention(object *unstructured.Unstructured) Verdict {
	if v, found := byConditions(conditionsOf(object)); found {
		return v
	}
	for _, field := range phaseFields {
		switch phase, _, _ := unstructured.NestedString(object.Object, "status", field); {
		case readyPhases.has(phase):
			return verdict(Ready, "%s is %s", field, phase)
		case failedPhases.has(phase):
			return verdict(Failed, "%s is %s", field, phase)
		case phase != "":
			return verdict(Waiting, "%s is %s", field, phase)
		}
	}
	if statusless(object) {
		return verdict(Ready, "it exists, and its kind has no status")
	}
	return verdict(Waiting, "it shows no usual condition or phase yet; if it never does, give a rule with --rules")
}

func byConditions(all conditions) (Verdict, bool) {
	for _, kind := range failedConditions {
		if c, _ := all.find(kind); c.holds() {
			return Verdict{Failed, c.String()}, true
		}
	}
	if c, _ := all.find("Reconciling"); c.holds() {
		return Verdict{Waiting, c.String()}, true
	}
	for _, kind := range readyConditions {
		if c, found := all.find(kind); c.holds() {
			return Verdict{Ready, c.String()}, true
		} else if found {
			return Verdict{Waiting, c.String()}, true
		}
	}
	return Verdict{}, false
}

// statusless reports whether the kind is one of Kubernetes' own, such as ConfigMap, that has no status.
func statusless(object *unstructured.Unstructured) bool {
	kind, known := scheme.Scheme.AllKnownTypes()[object.GroupVersionKind()]
	if !known {
		return false
	}
	_, hasStatus := kind.FieldByName("Status")
	return !hasStatus
}
