package main

import (
	"errors"
	"fmt"

	"github.com/lbreg/lbreg/test/traffic"
)

// haproxyStory replaces every node under load, with and without waiting for the drain.
func haproxyStory(s *stage) error {
	site, err := traffic.NewSite(s.ctx, s.Rig, traffic.Options{})
	if err != nil {
		return err
	}
	s.background.Go(func() { <-s.ctx.Done(); site.Close() })
	first, second, third := traffic.Names("a", 10), traffic.Names("b", 10), traffic.Names("c", 3)

	s.title("Ten nodes, each with a real HTTP server, behind a real HAProxy")
	s.startLbreg()
	s.do(func() error { return site.Join(s.ctx, first...) })
	s.lbreg("status")

	replace := func(old, fresh []string, wait bool) (tally traffic.Tally) {
		s.do(func() error {
			load := traffic.StartLoad(s.ctx, site.URL())
			site.Report = func(step string) { s.report("nodes", fmt.Sprintf("%-45s %v", step, load.Tally())) }
			err := site.Replace(s.ctx, old, fresh, wait)
			tally = load.Stop()
			return err
		})
		return tally
	}
	s.title("Replace them all under load: taint, lbreg wait --for=clean, power off, delete")
	careful := replace(first, second, true)
	s.title("For comparison, replace three more without waiting")
	careless := replace(second[:len(third)], third, false)

	s.title("The result")
	s.do(func() error {
		s.printf("Waiting for the drain:  %v\nWithout waiting:        %v\n", careful, careless)
		if careful.Failed > 0 {
			return errors.Join(errors.New("requests failed in spite of the drain"), careful.FirstFailure)
		}
		return nil
	})
	return s.err
}
