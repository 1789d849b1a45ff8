package oci

import (
	"context"
	"slices"
	"time"

	lb "github.com/oracle/oci-go-sdk/v65/loadbalancer"

	"github.com/lbreg/lbreg/provider"
)

const maxLBBackends = 512

// lbService is a Load Balancer.
type lbService struct {
	client lb.LoadBalancerClient
	id     *string
}

func newLB(conn connection, id string) service {
	s := &lbService{id: &id}
	conn.configure(&s.client.BaseClient, "20170115", s.client.SetRegion)
	return s
}

func (*lbService) resource() string { return "load-balancers" }

func (s *lbService) overview(ctx context.Context) (overview, error) {
	// In this order, a write that ends between the two calls shows as busy.
	// In the other, the sets from before the write would look final.
	busy, lastWork, err := s.work(ctx)
	if err != nil {
		return overview{}, err
	}
	got, err := s.client.GetLoadBalancer(ctx, lb.GetLoadBalancerRequest{LoadBalancerId: s.id})
	if err != nil {
		return overview{}, err
	}
	if err := checkAlive(got.LifecycleState); err != nil {
		return overview{}, err
	}
	o := overview{
		sets:      map[string]set{},
		protocols: lbProtocols(got.LoadBalancer),
		failed:    got.LifecycleState == lb.LoadBalancerLifecycleStateFailed,
		readAt:    responseTime(got.RawResponse),
		changedAt: later(lastWork, value(got.TimeCreated).Time),
		busy:      busy || got.LifecycleState == lb.LoadBalancerLifecycleStateCreating,
		limit:     maxLBBackends,
	}
	for name, native := range got.BackendSets {
		if o.sets[name], err = lbSet(name, native); err != nil {
			return overview{}, err
		}
	}
	return o, nil
}

// work looks for an unfinished work request, and for when the last one finished.
// The list is the balancer's whole history, in no promised order.
func (s *lbService) work(ctx context.Context) (busy bool, lastFinished time.Time, err error) {
	request := lb.ListWorkRequestsRequest{LoadBalancerId: s.id}
	for {
		page, err := s.client.ListWorkRequests(ctx, request)
		if err != nil {
			return false, lastFinished, err
		}
		if slices.ContainsFunc(page.Items, lbUnfinished) {
			return true, lastFinished, nil
		}
		for _, work := range page.Items {
			lastFinished = later(lastFinished, value(work.TimeFinished).Time)
		}
		// Work runs in order, so nothing older than a finished page is unfinished.
		if value(page.OpcNextPage) == "" || newestFirst(page.Items) {
			return false, lastFinished, nil
		}
		request.Page = page.OpcNextPage
	}
}

func lbUnfinished(w lb.WorkRequest) bool {
	return w.LifecycleState != lb.WorkRequestLifecycleStateSucceeded &&
		w.LifecycleState != lb.WorkRequestLifecycleStateFailed
}

func newestFirst(page []lb.WorkRequest) bool {
	byAge := func(a, b lb.WorkRequest) int { return value(b.TimeAccepted).Compare(value(a.TimeAccepted).Time) }
	return len(page) > 1 && byAge(page[0], page[len(page)-1]) < 0 && slices.IsSortedFunc(page, byAge)
}

// lbProtocols covers the sets that listeners reach, by default or by a route. A Load Balancer has no UDP.
func lbProtocols(balancer lb.LoadBalancer) map[string]string {
	protocols := map[string]string{}
	for _, listener := range balancer.Listeners {
		protocols[value(listener.DefaultBackendSetName)] = "TCP"
		for _, route := range balancer.PathRouteSets[value(listener.PathRouteSetName)].PathRoutes {
			protocols[value(route.BackendSetName)] = "TCP"
		}
		for _, rule := range balancer.RoutingPolicies[value(listener.RoutingPolicyName)].Rules {
			for _, action := range rule.Actions {
				if forward, ok := action.(lb.ForwardToBackendSet); ok {
					protocols[value(forward.BackendSetName)] = "TCP"
				}
			}
		}
	}
	return protocols
}

func (s *lbService) health(ctx context.Context, name string) (healthReport, error) {
	request := lb.GetBackendSetHealthRequest{LoadBalancerId: s.id, BackendSetName: &name}
	got, err := s.client.GetBackendSetHealth(ctx, request)
	return healthReport{
		ok:      got.Status == lb.BackendSetHealthStatusOk,
		total:   value(got.TotalBackendCount),
		failing: slices.Concat(got.WarningStateBackendNames, got.CriticalStateBackendNames),
		unknown: got.UnknownStateBackendNames,
	}, err
}

func (s *lbService) checks(ctx context.Context, set, backend string) (checkResults, error) {
	request := lb.GetBackendHealthRequest{LoadBalancerId: s.id, BackendSetName: &set, BackendName: &backend}
	got, err := s.client.GetBackendHealth(ctx, request)
	var results checkResults
	for _, r := range got.HealthCheckResults {
		results = append(results, checkResult{string(r.HealthCheckStatus), value(r.Timestamp).Time})
	}
	return results, err
}

func (s *lbService) draft(ctx context.Context, name string) (draft, error) {
	request := lb.GetBackendSetRequest{LoadBalancerId: s.id, BackendSetName: &name}
	got, err := s.client.GetBackendSet(ctx, request)
	if err != nil {
		return draft{}, err
	}
	current, err := lbSet(name, got.BackendSet)
	return draft{current, func(ctx context.Context, backends []backend, token *string) (provider.Receipt, error) {
		put, err := s.client.UpdateBackendSet(ctx, lb.UpdateBackendSetRequest{
			LoadBalancerId:          s.id,
			BackendSetName:          &name,
			UpdateBackendSetDetails: lbUpdate(got.BackendSet, backends),
			IfMatch:                 got.ETag,
			OpcRetryToken:           token,
		})
		return provider.Receipt{WorkID: value(put.OpcWorkRequestId), RequestID: value(put.OpcRequestId)}, err
	}}, err
}

func (s *lbService) progress(ctx context.Context, workID string) (provider.Progress, error) {
	got, err := s.client.GetWorkRequest(ctx, lb.GetWorkRequestRequest{WorkRequestId: &workID})
	if err != nil || lbUnfinished(got.WorkRequest) {
		return provider.Progress{}, err
	}
	p := finished(got.TimeAccepted, got.TimeFinished)
	if got.LifecycleState == lb.WorkRequestLifecycleStateFailed {
		var reasons []workError
		for _, e := range got.ErrorDetails {
			reasons = append(reasons, workError{string(e.ErrorCode), value(e.Message)})
		}
		p.Failure = workFailure(workID, reasons)
	}
	return p, nil
}
