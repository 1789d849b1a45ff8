package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/provider"
)

// maxLateness allows for clock skew. It is well within the minute during
// which lbreg expects that a write with no reply may still take effect.
const maxLateness = 30 * time.Second

// answer serves one call. A panic fails that call alone.
func (p *Plugin) answer(ctx context.Context, operation string, data []byte) (reply []byte) {
	defer func() {
		if problem := recover(); problem != nil {
			p.Log.ErrorContext(ctx, "panic", "operation", operation, "error", problem, "stack", string(debug.Stack()))
			reply = refuse(fmt.Errorf("panic: %v", problem))
		}
	}()
	request, err := wire.Decode[wire.Request](data)
	if err != nil {
		return refuse(fmt.Errorf("cannot decode lbreg's request: %w", err))
	}
	if age := time.Since(request.Sent); age > maxLateness {
		return refuse(fmt.Errorf("the request is %s old, so it was dropped: check the clocks of lbreg and the plugin",
			age.Round(time.Second)))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(request.TimeoutMillis)*time.Millisecond)
	defer cancel()
	call := Call{
		Registrar: request.Registrar, Balancer: request.Balancer, DryRun: request.DryRun, config: request.Config,
	}

	switch op := wire.Operation(operation); {
	case op == wire.Read && p.provider != nil:
		return respond(ctx, call, request.Params, opened(p.provider, read))
	case op == wire.Write && p.provider != nil:
		return respond(ctx, call, request.Params, opened(p.provider, provider.Balancer.Write))
	case op == wire.Progress && p.provider != nil:
		return respond(ctx, call, request.Params, opened(p.provider, provider.Balancer.Progress))
	case op == wire.Weigh && p.weightHook != nil:
		return respond(ctx, call, request.Params, each(p.weightHook.Weigh))
	case op == wire.AllowRemoval && p.removalHook != nil:
		return respond(ctx, call, request.Params, each(p.removalHook.AllowRemoval))
	case op == wire.AllowWrite && p.writeHook != nil:
		return respond(ctx, call, request.Params, each(p.writeHook.AllowWrite))
	}
	return refuse(&provider.Error{
		Code:    provider.Misconfigured,
		Message: fmt.Sprintf("it cannot %s, since it offers only %v: correct the spec", operation, p.offers),
	})
}

func refuse(err error) []byte { return wire.Answer(struct{}{}, err) }

// method is how the plugin serves an operation.
type method[P, R any] = func(context.Context, Call, P) (R, error)

func respond[P, R any](ctx context.Context, call Call, encoded json.RawMessage, serve method[P, R]) []byte {
	var params P
	if err := json.Unmarshal(encoded, &params); err != nil {
		return refuse(fmt.Errorf("the params are malformed: %w", err))
	}
	return wire.Answer(serve(ctx, call, params))
}

func opened[P, R any](p Provider, serve func(provider.Balancer, context.Context, P) (R, error)) method[P, R] {
	return func(ctx context.Context, call Call, params P) (result R, err error) {
		balancer, err := p.Open(ctx, call)
		if err != nil {
			return result, err
		}
		return serve(balancer, ctx, params)
	}
}

func each[P, R any](serve method[P, R]) method[[]P, []R] {
	return func(ctx context.Context, call Call, questions []P) ([]R, error) {
		results := make([]R, len(questions))
		for i, question := range questions {
			var err error
			if results[i], err = serve(ctx, call, question); err != nil || ctx.Err() != nil {
				return nil, errors.Join(err, ctx.Err())
			}
		}
		return results, nil
	}
}

// read lists missing sets and empty sets explicitly, where a [provider.State] omits them.
//
//nolint:revive // The parameters are in the order of a method expression.
func read(balancer provider.Balancer, ctx context.Context, sets []string) (wire.State, error) {
	state, err := balancer.Read(ctx, sets)
	answer := wire.State{State: state, Missing: slices.Clone(sets)}
	for _, set := range state.Sets {
		answer.Sets = append(answer.Sets, wire.Set{Set: set, Backends: append([]provider.Backend{}, set.Backends...)})
		answer.Missing = slices.DeleteFunc(answer.Missing, func(name string) bool { return name == set.Name })
	}
	return answer, err
}
