package oci

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/provider"
)

// service is one balancer, behind whichever of OCI's two APIs it has.
// Errors are the SDK's, unless they are a [*provider.Error] already.
type service interface {
	// resource is the balancer's type in IAM policies.
	resource() string
	overview(ctx context.Context) (overview, error)
	health(ctx context.Context, set string) (healthReport, error)
	// draft reads a set in order to replace it.
	draft(ctx context.Context, set string) (draft, error)
	progress(ctx context.Context, workID string) (provider.Progress, error)
}

// overview is a whole balancer, without health.
type overview struct {
	sets map[string]set
	// served holds the sets that a listener sends traffic to.
	served map[string]bool
	busy   bool
	limit  int
}

// draft is a set as it was just read.
type draft struct {
	set set
	// submit replaces its backends and nothing else, unless it changed since.
	submit func(ctx context.Context, backends []backend, token *string) (provider.Receipt, error)
}

// An empty read can be trusted because a response that lacks required fields is an error.
var capabilities = provider.Capabilities{TrustEmptyRead: true}

// balancer is all that the two APIs have in common.
type balancer struct {
	service service
}

func (b *balancer) Read(ctx context.Context, names []string) (provider.State, error) {
	if err := checkSetNames(names...); err != nil {
		return provider.State{}, err
	}
	o, err := b.service.overview(sdkContext(ctx))
	if err != nil {
		return provider.State{}, b.readError(err, "read the balancer")
	}

	state := provider.State{Busy: o.busy, Limit: o.limit, Capabilities: capabilities}
	for _, s := range o.sets {
		state.Total += len(s.backends)
	}
	for _, name := range names {
		s, ok := o.sets[name]
		if !ok {
			continue
		}
		view := s.view()
		for i, health := range b.readHealth(ctx, s, o.served[name]) {
			view.Backends[i].Health = health
		}
		state.Sets = append(state.Sets, view)
	}
	return state, nil
}

// readHealth returns the health of each of the set's backends.
func (b *balancer) readHealth(ctx context.Context, s set, served bool) []provider.Health {
	if len(s.backends) == 0 {
		return nil
	}
	report, err := b.service.health(sdkContext(ctx), s.name)
	if err != nil {
		return all(provider.HealthUnknown, s.backends)
	}
	return report.verdicts(s.backends, served)
}

func (b *balancer) Write(ctx context.Context, w provider.Write) (provider.Receipt, error) {
	if err := checkSetNames(w.Set); err != nil {
		return provider.Receipt{}, err
	}
	d, err := b.service.draft(sdkContext(ctx), w.Set)
	if err != nil {
		e := b.readError(err, "read backend set "+w.Set)
		if e.Code == provider.Unavailable {
			e.Code = provider.Failed // nothing was sent, so nothing can land
		}
		return provider.Receipt{}, e
	}
	if d.set.view().Version != w.Version {
		return provider.Receipt{}, errorf(provider.Conflict, "backend set %s changed since it was read", w.Set)
	}
	backends, changed, err := d.set.apply(w)
	if err != nil || !changed {
		return provider.Receipt{}, err
	}

	action := "update backend set " + w.Set
	receipt, err := d.submit(sdkContext(ctx), backends, retryToken(w.Token))
	if err != nil {
		return provider.Receipt{}, explain(err, action, b.service.resource())
	}
	if receipt.WorkID == "" {
		e := errorf(provider.Unavailable, "%s: OCI's answer names no work request", action)
		e.RequestID = receipt.RequestID
		return provider.Receipt{}, e
	}
	return receipt, nil
}

func (b *balancer) Progress(ctx context.Context, workID string) (provider.Progress, error) {
	if ocidType(workID) == "" {
		return provider.Progress{}, errorf(provider.NotFound, "%q is not a work request's OCID", workID)
	}
	p, err := b.service.progress(sdkContext(ctx), workID)
	if err != nil {
		return provider.Progress{}, b.readError(err, "read work request "+workID)
	}
	return p, nil
}

func (b *balancer) readError(err error, action string) *provider.Error {
	e := explain(err, action, b.service.resource())
	if e.Code == provider.Refused {
		e.Code = provider.Misconfigured // a read holds nothing to refuse but names
	}
	return e
}

var retryTokenPattern = regexp.MustCompile(`^[\w-]{0,64}$`)

// retryToken returns token, or its hash if OCI might not take it.
func retryToken(token string) *string {
	if !retryTokenPattern.MatchString(token) {
		sum := sha256.Sum256([]byte(token))
		token = hex.EncodeToString(sum[:])
	}
	return &token
}

// checkAlive fails for a balancer that OCI still shows after its deletion, and
// for an answer that is not a balancer at all, which must not pass for an empty one.
func checkAlive[State ~string](state State) error {
	switch state {
	case "":
		return errIncomplete("the balancer")
	case "DELETING", "DELETED":
		return errorf(provider.NotFound, "the balancer is %s; name the one that replaces it", state)
	}
	return nil
}

func errIncomplete(what string) error {
	return fmt.Errorf("the description of %s is incomplete", what)
}

// finished is the progress of a work request that has ended.
func finished(accepted, ended *common.SDKTime) provider.Progress {
	var took time.Duration
	if accepted != nil && ended != nil {
		took = max(ended.Sub(accepted.Time), 0)
	}
	return provider.Progress{Done: true, Took: took}
}
