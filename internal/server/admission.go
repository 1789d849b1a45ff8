package server

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lbreg/lbreg/internal/admission"
	"github.com/lbreg/lbreg/internal/autoscaler"
	"github.com/lbreg/lbreg/internal/projection"
)

const admissionComponent = "admission"

// admissionEndpoint returns nil if admission is off.
func (s Settings) admissionEndpoint() (*admission.Endpoint, error) {
	switch {
	case s.AdmissionURL != "" && s.AdmissionService != "":
		return nil, errors.New("LBREG_ADMISSION_URL and LBREG_ADMISSION_SERVICE are both set: " +
			"keep the URL outside a cluster, and the Service inside one")
	case s.AdmissionURL != "":
		endpoint, err := admission.URLEndpoint(s.AdmissionURL)
		if err != nil {
			return nil, fmt.Errorf("LBREG_ADMISSION_URL is not valid: %w", err)
		}
		return &endpoint, nil
	case s.AdmissionService == "":
		return nil, nil
	case len(validation.IsDNS1123Label(s.AdmissionService)) > 0:
		return nil, fmt.Errorf("LBREG_ADMISSION_SERVICE=%q cannot be a Service: give a name such as lbreg-admission",
			s.AdmissionService)
	}
	return new(admission.ServiceEndpoint(s.Namespace, s.AdmissionService)), nil
}

// serveAdmission serves the webhooks wherever a bridge runs, as the leader or as a standby.
func (p *process) serveAdmission(ctx context.Context) (stop func(), err error) {
	endpoint, err := p.settings.admissionEndpoint()
	if endpoint == nil || !p.components.bridge {
		return func() {}, err
	}
	p.admission = &admission.Server{
		Kube: p.client, Endpoint: *endpoint, Namespace: p.settings.Namespace,
		Log: p.log.With("component", admissionComponent),
	}
	return p.admission.Start(ctx)
}

// startHolding starts what makes others wait for a drain, for one term. Observe takes the bridge's views.
// It runs with admission off too, so that holds from before do not last.
func (p *process) startHolding(term context.Context) (observe func(projection.View), stop func()) {
	log := p.log.With("component", admissionComponent)
	holds, annotator := admission.NewController(p.client, log), &autoscaler.Annotator{Kube: p.client, Log: log}
	ctx, cancel := context.WithCancel(term)
	var running sync.WaitGroup
	running.Go(func() { holds.Run(ctx) })
	running.Go(func() { annotator.Run(ctx) })
	observe = func(view projection.View) {
		holds.Observe(view)
		annotator.Observe(view)
	}
	return observe, func() { cancel(); running.Wait() }
}
