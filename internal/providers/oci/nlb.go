package oci

import (
	"context"
	"slices"

	nlb "github.com/oracle/oci-go-sdk/v65/networkloadbalancer"

	"github.com/lbreg/lbreg/provider"
)

const maxNLBBackends = 1024

// nlbService is a Network Load Balancer.
type nlbService struct {
	client nlb.NetworkLoadBalancerClient
	id     *string
}

func newNLB(conn connection, id string) service {
	s := &nlbService{id: &id}
	conn.configure(&s.client.BaseClient, "20200501", s.client.SetRegion)
	return s
}

func (*nlbService) resource() string { return "network-load-balancers" }

func (s *nlbService) overview(ctx context.Context) (overview, error) {
	request := nlb.GetNetworkLoadBalancerRequest{NetworkLoadBalancerId: s.id}
	got, err := s.client.GetNetworkLoadBalancer(ctx, request)
	if err != nil {
		return overview{}, err
	}
	if err := checkAlive(got.LifecycleState); err != nil {
		return overview{}, err
	}
	busy := got.LifecycleState == nlb.LifecycleStateUpdating || got.LifecycleState == nlb.LifecycleStateCreating
	o := overview{
		sets:      map[string]set{},
		protocols: nlbProtocols(got.Listeners),
		failed:    got.LifecycleState == nlb.LifecycleStateFailed,
		readAt:    responseTime(got.RawResponse),
		changedAt: value(got.TimeUpdated).Time,
		busy:      busy,
		limit:     maxNLBBackends,
	}
	for name, native := range got.BackendSets {
		if o.sets[name], err = nlbSet(name, native); err != nil {
			return overview{}, err
		}
	}
	return o, nil
}

func nlbProtocols(listeners map[string]nlb.Listener) map[string]string {
	protocols := map[string]string{}
	for _, listener := range listeners {
		set, protocol := value(listener.DefaultBackendSetName), string(listener.Protocol)
		other, shared := protocols[set]
		single := listener.Protocol == nlb.ListenerProtocolsTcp || listener.Protocol == nlb.ListenerProtocolsUdp
		if !single || shared && other != protocol {
			protocol = ""
		}
		protocols[set] = protocol
	}
	return protocols
}

func (s *nlbService) health(ctx context.Context, name string) (healthReport, error) {
	request := nlb.GetBackendSetHealthRequest{NetworkLoadBalancerId: s.id, BackendSetName: &name}
	got, err := s.client.GetBackendSetHealth(ctx, request)
	return healthReport{
		ok:      got.Status == nlb.BackendSetHealthStatusOk,
		total:   value(got.TotalBackendCount),
		failing: slices.Concat(got.WarningStateBackendNames, got.CriticalStateBackendNames),
		unknown: got.UnknownStateBackendNames,
	}, err
}

func (s *nlbService) checks(ctx context.Context, set, backend string) (checkResults, error) {
	request := nlb.GetBackendHealthRequest{NetworkLoadBalancerId: s.id, BackendSetName: &set, BackendName: &backend}
	got, err := s.client.GetBackendHealth(ctx, request)
	var results checkResults
	for _, r := range got.HealthCheckResults {
		results = append(results, checkResult{string(r.HealthCheckStatus), value(r.Timestamp).Time})
	}
	return results, err
}

func (s *nlbService) draft(ctx context.Context, name string) (draft, error) {
	request := nlb.GetBackendSetRequest{NetworkLoadBalancerId: s.id, BackendSetName: &name}
	got, err := s.client.GetBackendSet(ctx, request)
	if err != nil {
		return draft{}, err
	}
	current, err := nlbSet(name, got.BackendSet)
	return draft{current, func(ctx context.Context, backends []backend, token *string) (provider.Receipt, error) {
		put, err := s.client.UpdateBackendSet(ctx, nlb.UpdateBackendSetRequest{
			NetworkLoadBalancerId:   s.id,
			BackendSetName:          &name,
			UpdateBackendSetDetails: nlbUpdate(got.BackendSet, backends),
			IfMatch:                 got.Etag,
			OpcRetryToken:           token,
		})
		return provider.Receipt{WorkID: value(put.OpcWorkRequestId), RequestID: value(put.OpcRequestId)}, err
	}}, err
}

func (s *nlbService) progress(ctx context.Context, workID string) (provider.Progress, error) {
	got, err := s.client.GetWorkRequest(ctx, nlb.GetWorkRequestRequest{WorkRequestId: &workID})
	if err != nil {
		return provider.Progress{}, err
	}
	p := finished(got.TimeAccepted, got.TimeFinished)
	switch got.Status {
	case nlb.OperationStatusSucceeded:
	case nlb.OperationStatusFailed:
		p.Failure = workFailure(workID, s.reasons(ctx, got.WorkRequest))
	case nlb.OperationStatusCanceled:
		p.Failure = workFailure(workID, []workError{{string(got.Status), "the work request was canceled"}})
	default:
		return provider.Progress{}, nil
	}
	return p, nil
}

// reasons returns none if they cannot be read. The write has failed either way.
func (s *nlbService) reasons(ctx context.Context, work nlb.WorkRequest) []workError {
	request := nlb.ListWorkRequestErrorsRequest{WorkRequestId: work.Id, CompartmentId: work.CompartmentId}
	got, err := s.client.ListWorkRequestErrors(ctx, request)
	if err != nil {
		return nil
	}
	var reasons []workError
	for _, e := range got.Items {
		reasons = append(reasons, workError{value(e.Code), value(e.Message)})
	}
	return reasons
}
