package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// embedded is a NATS server in this process.
type embedded struct {
	*server.Server
	lock *flock.Flock
}

func startEmbedded(listen, dir string, log *slog.Logger) (*embedded, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("LBREG_NATS_LISTEN=%q is not an address: give host:port, such as 127.0.0.1:4222", listen)
	}
	options := &server.Options{Host: host, Port: int(port), JetStream: true, StoreDir: dir, NoSigs: true}
	if port == 0 {
		options.Port = server.RANDOM_PORT
	}

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("set LBREG_DATA_DIR to a folder that can be written: %w", err)
	}
	// Two servers would corrupt one store.
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("set LBREG_DATA_DIR to a folder that can be written: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another lbreg is using %s: stop it first", dir)
	}

	natsServer, err := server.NewServer(options)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	e := &embedded{natsServer, lock}
	logger := &serverLogger{log: log, fatal: make(chan error, 1)}
	e.SetLogger(logger, false, false)
	e.Start()
	select {
	case err = <-logger.fatal:
	default:
		if !e.ReadyForConnections(30 * time.Second) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		e.stop()
		return nil, fmt.Errorf("cannot start the embedded NATS server (choose another LBREG_NATS_LISTEN, or set LBREG_NATS_URL to use a running one): %w", err)
	}
	log.Info("started the embedded NATS server", "url", e.ClientURL(), "data", dir)
	return e, nil
}

func (e *embedded) stop() {
	e.Shutdown()
	e.WaitForShutdown()
	_ = e.lock.Unlock()
}

// serverLogger passes the server's warnings on, and keeps a fatal error from ending the process unexplained.
type serverLogger struct {
	log   *slog.Logger
	fatal chan error
}

func (l *serverLogger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l *serverLogger) Errorf(format string, args ...any) {
	l.log.Error("embedded NATS server", "error", fmt.Sprintf(format, args...))
}

func (l *serverLogger) Warnf(format string, args ...any) {
	l.log.Warn("embedded NATS server", "warning", fmt.Sprintf(format, args...))
}

func (*serverLogger) Noticef(string, ...any) {}
func (*serverLogger) Debugf(string, ...any)  {}
func (*serverLogger) Tracef(string, ...any)  {}
