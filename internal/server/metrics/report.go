package metrics

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/provider"
)

const resultOK = "OK"

// report is one thing that reconcile did at a balancer.
type report struct {
	Balancer string `json:"balancer"`
	// Registrar is empty in the report of a call.
	Registrar string    `json:"registrar,omitempty"`
	Operation operation `json:"operation"`
	// Result is OK, or a [provider.Code].
	Result string `json:"result"`
	// Latency is from a confirmed write's cause, if it had one.
	Latency time.Duration `json:"latency,omitempty"`
}

type operation string

const (
	// Calls of a provider.
	opRead     operation = "read"
	opWrite    operation = "write"
	opProgress operation = "progress"

	// opOutcome is the end of a write, and opSync a read that left nothing to write.
	opOutcome operation = "outcome"
	opSync    operation = "sync"
)

// Reporter is reconcile's bus. It tells the bridge what there is to count,
// since a function may be gone before anything could scrape it.
type Reporter struct{ *bus.Bus }

func (r Reporter) send(entry report) {
	if data, err := json.Marshal(entry); err == nil {
		r.Report(data)
	}
}

// Synced reports that a read showed a registrar's sets to equal the plan.
func (r Reporter) Synced(registrar, balancer string) {
	r.send(report{Balancer: balancer, Registrar: registrar, Operation: opSync, Result: resultOK})
}

// Log logs events, and reports those that end a write.
func (r Reporter) Log(ctx context.Context, events ...event.Event) error {
	for _, e := range events {
		if e.Type() != event.WriteConfirmed && e.Type() != event.WriteFailed {
			continue
		}
		outcome, err := event.DataOf[event.Outcome](e)
		if err != nil {
			return err
		}
		entry := report{
			Balancer: outcome.Balancer, Registrar: outcome.Registrar, Operation: opOutcome, Result: resultOK,
		}
		if outcome.Failure != nil {
			entry.Result = string(cmp.Or(outcome.Failure.Code, provider.Failed))
		} else if caused, known := event.TimeOf(outcome.Cause); known {
			entry.Latency = e.Time().Sub(caused)
		}
		r.send(entry)
	}
	return r.Bus.Log(ctx, events...)
}

// Watch returns a balancer that reports each of its calls.
func (r Reporter) Watch(id string, balancer provider.Balancer) provider.Balancer {
	return watched{balancer, id, r}
}

type watched struct {
	balancer provider.Balancer
	id       string
	reporter Reporter
}

func (w watched) Read(ctx context.Context, sets []string) (provider.State, error) {
	state, err := w.balancer.Read(ctx, sets)
	return state, w.called(opRead, err)
}

func (w watched) Write(ctx context.Context, write provider.Write) (provider.Receipt, error) {
	receipt, err := w.balancer.Write(ctx, write)
	return receipt, w.called(opWrite, err)
}

func (w watched) Progress(ctx context.Context, workID string) (provider.Progress, error) {
	progress, err := w.balancer.Progress(ctx, workID)
	return progress, w.called(opProgress, err)
}

func (w watched) called(op operation, err error) error {
	result := resultOK
	if err != nil {
		result = string(provider.CodeOf(err))
	}
	w.reporter.send(report{Balancer: w.id, Operation: op, Result: result})
	return err
}
