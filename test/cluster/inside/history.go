package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

const replicaPods = "app.kubernetes.io/name=lbreg"

// history is what one replica's log shows.
type history struct {
	// events has their ids, in order.
	events []string
	// gaps has the reasons of those that a bridge logged.
	gaps []string
}

func inPod(ctx context.Context, pod string, args ...string) ([]byte, error) {
	args = append([]string{"-n", lbregNamespace, "exec", pod, "--", "/program"}, args...)
	output, err := exec.CommandContext(ctx, "kubectl", args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("kubectl %s: %w: %s%.2000s", strings.Join(args, " "), err, failed.Stderr, output)
	}
	return output, err
}

func readHistory(ctx context.Context, pod string) (h history, err error) {
	export, err := inPod(ctx, pod, "events", "--output=json")
	for line := range strings.Lines(string(export)) {
		var e struct {
			ID, Type string
			Data     json.RawMessage
		}
		var gap event.Gap
		switch err := json.Unmarshal([]byte(line), &e); {
		case err != nil:
			return h, err
		case e.Type != event.LogGap && slices.Contains(bus.Logged, e.Type):
			h.events = append(h.events, e.ID)
		case e.Type == event.LogGap && json.Unmarshal(e.Data, &gap) == nil && !gap.To.IsZero():
			h.gaps = append(h.gaps, gap.Reason)
		}
	}
	return h, err
}

// awaitOneHistory waits until every ready replica shows the same log, which begins with the earlier one.
// Each must also have the input of every decision.
func (s *site) awaitOneHistory(ctx context.Context, earlier history) (first history, err error) {
	err = check.PollFor(ctx, patience/4, "the replicas to show one history", func() error {
		pods, err := s.lbregPods(ctx, replicaPods)
		if err != nil {
			return err
		}
		first = history{}
		for _, pod := range pods {
			if !isReady(pod) {
				continue
			}
			h, err := readHistory(ctx, pod.Name)
			switch kept := len(earlier.events); {
			case err != nil:
				return err
			case len(h.events) <= kept && kept > 0 || !slices.Equal(h.events[:kept], earlier.events):
				return fmt.Errorf("the %d events of %s do not continue the earlier %d", len(h.events), pod.Name, kept)
			case first.events != nil && (!slices.Equal(h.events, first.events) || !slices.Equal(h.gaps, first.gaps)):
				return fmt.Errorf("%s has %d events, and the other replica %d",
					pod.Name, len(h.events), len(first.events))
			}
			// It exits with 1 if this version would decide otherwise, and with 2 if an input is missing.
			_, err = inPod(ctx, pod.Name, "replay")
			if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
				return err
			}
			first = h
		}
		if len(first.events) == 0 {
			return errors.New("no ready replica has an event")
		}
		return nil
	})
	appendLog("commands", fmt.Sprintf("The history has %d events, and the gaps %q.\n", len(first.events), first.gaps))
	return first, err
}
