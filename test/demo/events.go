package main

import (
	"bufio"
	"strings"
)

// followEvents prints what lbreg events --follow does, with the demo's clock in place of its times.
func (s *stage) followEvents() {
	s.await("the event log", func() error { return s.Command(s.ctx, "events").Run() })
	s.do(func() error {
		s.printf("$ lbreg events --follow &\n")
		cmd := s.Command(s.ctx, "events", "--follow")
		output, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			return err
		}
		s.background.Go(func() {
			for lines := bufio.NewScanner(output); lines.Scan(); {
				_, line, _ := strings.Cut(lines.Text(), "  ")
				s.report("event", line)
			}
			_ = cmd.Wait()
		})
		return nil
	})
}
