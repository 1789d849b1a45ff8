package oci

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/lbreg/lbreg/internal/parallel"
	"github.com/lbreg/lbreg/provider"
)

// service is one balancer, behind either of OCI's two APIs.
// Its errors are the SDK's, or a [*provider.Error].
type service interface {
	// resource is the balancer's type in IAM policies.
	resource() string
	overview(ctx context.Context) (overview, error)
	health(ctx context.Context, set string) (healthReport, error)
	checks(ctx context.Context, set, backend string) (checkResults, error)
	// draft reads a set in order to replace it.
	draft(ctx context.Context, set string) (draft, error)
	progress(ctx context.Context, workID string) (provider.Progress, error)
}

// overview is a whole balancer, without health.
type overview struct {
	sets map[string]set
	// protocols has an entry for each set that a listener uses: "TCP", "UDP", or "" for both.
	protocols    map[string]string
	busy, failed bool
	limit        int
	// Both times are by OCI's clock. changedAt is zero if OCI does not say.
	readAt, changedAt time.Time
}

func (o overview) hasListener(set string) bool {
	_, ok := o.protocols[set]
	return ok
}

// draft is a set as it was just read.
type draft struct {
	set set
	// submit replaces the set's backends and nothing else. It fails if the set has changed since.
	submit func(ctx context.Context, backends []backend, token *string) (provider.Receipt, error)
}

// An empty read can be trusted because a response that lacks required fields is an error.
var capabilities = provider.Capabilities{TrustEmptyRead: true, SetsOffline: true}

// balancer is the logic that the two APIs share.
type balancer struct {
	service         service
	limiter         *healthLimiter
	externalIPOnNLB bool

	mu        sync.Mutex
	histories map[string]*healthHistory // by set
	// prefetched is the draft for the next write, or nil.
	prefetched atomic.Pointer[prefetch]
}

// prefetch is a draft that was asked for ahead of the write with the token.
type prefetch struct {
	token  string
	await  func() (draft, error)
	cancel context.CancelFunc
}

func (b *balancer) Read(ctx context.Context, names []string) (provider.State, error) {
	if err := checkSetNames(names...); err != nil {
		return provider.State{}, err
	}
	reports := b.startReports(ctx, names)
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
			state.Existing = slices.Sorted(maps.Keys(o.sets))
			continue
		}
		view := s.view()
		view.Protocol, view.Warnings = o.protocols[name], b.warnings(o, s)
		view.HealthError = b.readHealth(ctx, o, s, view.Backends, reports[name])
		state.Sets = append(state.Sets, view)
	}
	return state, nil
}

func (b *balancer) Prefetch(ctx context.Context, set, token string) {
	if checkSetNames(set) != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	b.prefetched.Store(&prefetch{token: token, cancel: cancel, await: parallel.StartPair(func() (draft, error) {
		defer cancel()
		return b.service.draft(sdkContext(ctx), set)
	})})
}

func (b *balancer) draftFor(ctx context.Context, w provider.Write) (draft, error) {
	if p := b.prefetched.Swap(nil); p != nil && p.token == w.Token {
		defer context.AfterFunc(ctx, p.cancel)()
		return p.await()
	}
	return b.service.draft(sdkContext(ctx), w.Set)
}

func (b *balancer) Write(ctx context.Context, w provider.Write) (provider.Receipt, error) {
	if err := cmp.Or(checkSetNames(w.Set), b.checkAddresses(w.Add)); err != nil {
		return provider.Receipt{}, err
	}
	b.history(w.Set).allReported.Store(false)
	d, err := b.draftFor(ctx, w)
	if err != nil {
		e := b.readError(err, "read backend set "+w.Set)
		if e.Code == provider.Unavailable {
			e.Code = provider.Failed // nothing was sent, so nothing can take effect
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
		e := errorf(provider.Unavailable, "%s: OCI's response names no work request", action)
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
		e.Code = provider.Misconfigured // in a read, only a name can be wrong
	}
	return e
}

var retryTokenPattern = regexp.MustCompile(`^[\w-]{0,64}$`)

// retryToken returns token, or its hash if OCI might not accept it.
func retryToken(token string) *string {
	if !retryTokenPattern.MatchString(token) {
		sum := sha256.Sum256([]byte(token))
		token = hex.EncodeToString(sum[:])
	}
	return &token
}

// checkAlive fails for a balancer that OCI still shows after its deletion. It also fails
// for a response that is not a balancer, which must not be mistaken for an empty one.
func checkAlive[State ~string](state State) error {
	switch state {
	case "":
		return errIncomplete("the balancer")
	case "DELETING", "DELETED":
		return errorf(provider.NotFound, "the balancer is %s; set spec.loadBalancerId to its replacement", state)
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

// responseTime is when OCI responded, by its own clock if it says.
func responseTime(response *http.Response) time.Time {
	if at, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}
