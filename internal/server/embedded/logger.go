package embedded

import (
	"fmt"
	"log/slog"
)

// logger passes the server's warnings and errors on. It keeps a fatal error for the caller, and does not exit.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (l *logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l *logger) Errorf(format string, args ...any) {
	l.log.Error("embedded NATS server", "error", fmt.Sprintf(format, args...))
}

func (l *logger) Warnf(format string, args ...any) {
	l.log.Warn("embedded NATS server", "warning", fmt.Sprintf(format, args...))
}

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}
