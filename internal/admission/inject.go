package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// addition is an "add" of a JSON patch.
type addition struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// reviewCreation gives the readiness gate to a pod that a balancer will reach.
func (s *Server) reviewCreation(_ context.Context, req *request) (*response, error) {
	return s.inject(req, true)
}

// reviewBackendCreation gives it only to a pod that will be a backend itself.
func (s *Server) reviewBackendCreation(_ context.Context, req *request) (*response, error) {
	return s.inject(req, false)
}

func (s *Server) inject(req *request, behindNodesToo bool) (*response, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(req.Object.Raw, &pod); err != nil {
		return nil, fmt.Errorf("decode the pod: %w", err)
	}
	// An app is often applied together with its Service, and a gate cannot be added later.
	f := s.caches.fronting(s.caches.writers(), req.Namespace, pod.Labels)
	var label string
	switch labelled := len(pod.Labels) > 0; {
	case isStatic(&pod):
		return allow(), nil
	case len(f.direct) > 0 || f.mayBeDirect && labelled:
		label = v1alpha1.AwaitsBalancer
	case hasGate(&pod) || behindNodesToo && (len(f.services) > 0 || f.missing && labelled):
		label = "true"
	default:
		return allow(), nil
	}

	var patch []addition
	add := func(path, value string) { patch = append(patch, addition{"add", path, json.RawMessage(value)}) }
	if len(pod.Labels) == 0 {
		add("/metadata/labels", "{}")
	}
	add("/metadata/labels/"+strings.ReplaceAll(v1alpha1.GatedLabel, "/", "~1"), strconv.Quote(label))
	if len(pod.Spec.ReadinessGates) == 0 {
		add("/spec/readinessGates", "[]")
	}
	if !hasGate(&pod) {
		add("/spec/readinessGates/-", `{"conditionType":"`+v1alpha1.ServingGate+`"}`)
	}
	encoded, err := json.Marshal(patch)
	return &response{Allowed: true, Patch: encoded, PatchType: new(admissionv1.PatchTypeJSONPatch)}, err
}
