package plugins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/plugins/wire"
	"github.com/lbreg/lbreg/internal/text"
	"github.com/lbreg/lbreg/plugin/hook"
)

const (
	// questionsPerCall keeps a request far below NATS's default limit on a message.
	questionsPerCall = 128
	// maxReason bounds a refusal, of which the ledger may hold one for each backend.
	maxReason = 160
	longAgo   = 100 * 365 * 24 * time.Hour
)

// Plan returns the final plan for the input, with the hooks' answers added to the input.
func (c Client) Plan(ctx context.Context, in *plan.Input) plan.Plan {
	return plan.Resolve(in, func(request *plan.HookRequest) v1alpha1.HookRecord { return c.askHook(ctx, in, request) })
}

func (c Client) askHook(ctx context.Context, in *plan.Input, request *plan.HookRequest) v1alpha1.HookRecord {
	spec := request.Hook
	p := c.peer(string(spec.Name), spec.Config, wire.Subject{
		Registrar: in.Registrar.Name, Balancer: in.Registrar.Record.ID, DryRun: c.DryRun || in.Registrar.Spec.DryRun,
	})
	ctx, cancel := context.WithTimeout(ctx, spec.Timeout())
	defer cancel()

	record := v1alpha1.HookRecord{Name: string(spec.Name), Type: spec.Type}
	for questions := range slices.Chunk(request.Questions, questionsPerCall) {
		answers, err := p.ask(ctx, spec, questions, in.Now)
		if err != nil {
			attempts := request.Failures + 1
			record.Failure = &v1alpha1.Failure{
				Reason: v1alpha1.ReasonHookFailed, Message: err.Error(), Attempts: attempts,
				At:        metav1.NewMicroTime(in.Now),
				NotBefore: microTime(in.Now.Add(spec.Timeout() + backoff.After(int(attempts)))),
			}
			break
		}
		record.Answers = append(record.Answers, answers...)
	}
	return record
}

func (p peer) ask(
	ctx context.Context, spec v1alpha1.Hook, questions []plan.Question, now time.Time,
) ([]v1alpha1.HookAnswer, error) {
	verdict := func(v hook.Verdict) (v1alpha1.HookAnswer, error) { return fromVerdict(v, now) }
	switch spec.Type {
	case v1alpha1.WeightHook:
		return askEach(ctx, p, wire.Weigh, spec.Timeout(), questions, fromWeight)
	case v1alpha1.RemovalHook:
		return askEach(ctx, p, wire.AllowRemoval, spec.Timeout(), questions, verdict)
	default:
		return askEach(ctx, p, wire.AllowWrite, spec.Timeout(), questions, verdict)
	}
}

func askEach[R any](
	ctx context.Context, p peer, operation wire.Operation, timeout time.Duration, questions []plan.Question,
	check func(R) (v1alpha1.HookAnswer, error),
) ([]v1alpha1.HookAnswer, error) {
	bodies := make([]json.RawMessage, len(questions))
	for i, question := range questions {
		bodies[i] = question.Body
	}
	results, err := call[[]R](ctx, p, operation, timeout, bodies)
	if err != nil {
		return nil, err
	}
	if len(results) != len(questions) {
		return nil, p.invalidAnswer(fmt.Errorf("it has %d results for %d questions", len(results), len(questions)))
	}
	answers := make([]v1alpha1.HookAnswer, len(questions))
	for i, question := range questions {
		if answers[i], err = check(results[i]); err != nil {
			return nil, p.invalidAnswer(fmt.Errorf("for %s, %w", question.About, err))
		}
		answers[i].About, answers[i].Asked = question.About, question.Asked
	}
	return answers, nil
}

func fromWeight(weight int32) (v1alpha1.HookAnswer, error) {
	if weight < wire.MinWeight || weight > wire.MaxWeight {
		return v1alpha1.HookAnswer{},
			fmt.Errorf("the weight %d is not from %d to %d", weight, wire.MinWeight, wire.MaxWeight)
	}
	return v1alpha1.HookAnswer{Weight: weight}, nil
}

func fromVerdict(v hook.Verdict, now time.Time) (answer v1alpha1.HookAnswer, err error) {
	switch {
	case v.Allow && !v.Until.IsZero():
		return answer, errors.New("the verdict both allows, and refuses until a time")
	case v.Allow:
		return answer, nil
	case strings.TrimSpace(v.Reason) == "":
		return answer, errors.New("the verdict neither allows nor gives a reason")
	case v.Until.After(now.AddDate(1, 0, 0)):
		return answer, errors.New("the refusal lasts over a year")
	case !v.Until.IsZero():
		// A deadline that has passed is not moved up to now, since it may be this clock that is ahead.
		// It is only bounded, so that the ledger can store it.
		answer.Until = new(microTime(now.Add(max(v.Until.Sub(now), -longAgo))))
	}
	answer.Refusal = text.Truncate(text.Clean(v.Reason), maxReason)
	return answer, nil
}

// microTime reads back from the ledger as it was written.
func microTime(t time.Time) metav1.MicroTime {
	return metav1.NewMicroTime(t.Truncate(time.Microsecond))
}
