package containers

import (
	"net/http/httptest"

	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/activator"
)

// service is a Knative Service: a container that runs only while requests arrive at the server in front of it.
type service struct {
	*activator.Activator
	front *httptest.Server
}

func (s *site) newService(function bus.Function) (*service, error) {
	p, err := s.newFunctionPod(function)
	if err != nil {
		return nil, err
	}
	a := activator.New(p, s.idle)
	front, err := s.serve(a)
	return &service{a, front}, err
}

func (s *service) close() {
	s.front.CloseClientConnections()
	s.front.Close()
	s.Close()
}

// functionPod is an [activator.Pod].
type functionPod struct{ pod *pod }

func (s *site) newFunctionPod(function bus.Function) (functionPod, error) {
	options := podOptions{name: string(function), ready: ":8080/healthz", env: []string{"PORT=8080"}}
	p, err := s.newComponent(s.shipped.functions[function], options)
	return functionPod{p}, err
}

func (f functionPod) Start() error { return f.pod.start() }
func (f functionPod) Stop() error  { return f.pod.stop() }

func (f functionPod) Endpoint() string {
	if address := f.pod.address(); address != "" {
		return address + ":8080"
	}
	return ""
}
