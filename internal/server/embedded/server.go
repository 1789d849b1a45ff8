// Package embedded runs a NATS server in the process.
//
// The snapshot, the wake-ups and the leases are in memory, so the server works without its data
// folder. JetStream never retries a stream after a write error, and keeps writing to deleted
// files. So this package watches the folder, and restarts the server once that would help.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lbreg/lbreg/internal/backoff"
	"github.com/lbreg/lbreg/internal/bus"
)

const (
	// syncInterval is the most history that a power failure can lose. Syncing every
	// message would put several fsyncs between a change of a Node and its write.
	syncInterval = time.Second
	// checkInterval is how often the server and its folder are checked.
	checkInterval = time.Second
)

// Server is a NATS server that keeps its address and passwords across restarts.
type Server struct {
	log       *slog.Logger
	folder    *folder
	passwords bus.Passwords
	host      string
	port      int

	// sharedReader is a second password of the reader, which all replicas take.
	sharedReader atomic.Pointer[string]

	// current is nil during a restart.
	current atomic.Pointer[instance]
	// downSince is set while restarts fail or hang.
	downSince atomic.Pointer[time.Time]

	sharing    io.Closer
	stopChecks func()
}

// instance is one run of the server.
type instance struct {
	*server.Server
	// room is how many bytes the history may take, unless noRoom says why it cannot be written.
	room   int64
	noRoom error
	// scratch is the temporary folder that JetStream was given in place of the data folder, if any.
	scratch string
}

// Start returns a running server. A folder that is full or read-only is no error.
func Start(ctx context.Context, listen, dir string, log *slog.Logger) (*Server, error) {
	return newServer(ctx, listen, dir, false, log)
}

// StartReplica is [Start] for a pod that a rollout starts beside the one that has the folder.
// The server has no history until [Server.AwaitFolder] returns.
func StartReplica(ctx context.Context, listen, dir string, log *slog.Logger) (*Server, error) {
	return newServer(ctx, listen, dir, true, log)
}

func newServer(ctx context.Context, listen, dir string, replica bool, log *slog.Logger) (*Server, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("LBREG_NATS_LISTEN=%q is not an address: give host:port, such as 127.0.0.1:4222", listen)
	}
	s := &Server{log: log, host: host, port: int(port)}
	if s.folder, err = openFolder(dir, replica); err != nil {
		return nil, err
	}
	s.passwords = s.folder.passwords
	if err := s.start(ctx); err != nil {
		s.folder.close()
		return nil, fmt.Errorf("cannot start the embedded NATS server "+
			"(choose another LBREG_NATS_LISTEN, or set LBREG_NATS_URL to use a running one): %w", err)
	}
	address := s.Address()
	s.port = int(address.Port())
	if s.sharing, err = s.passwords.Share(ctx, address); err != nil {
		log.WarnContext(ctx, "cannot share the NATS passwords with local commands and plugins: "+
			"give them LBREG_NATS_USER and LBREG_NATS_PASSWORD", "file", s.folder.path(passwordsFile), "error", err)
	}
	log.InfoContext(ctx, "started the embedded NATS server", "url", "nats://"+address.String(), "data", dir)

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var checks sync.WaitGroup
	checks.Go(func() { s.supervise(ctx) })
	s.stopChecks = func() { cancel(); checks.Wait() }
	return s, nil
}

// Stop ends the server and unlocks its folder.
func (s *Server) Stop() {
	s.stopChecks()
	if s.sharing != nil {
		_ = s.sharing.Close()
	}
	s.current.Swap(nil).stop()
	s.folder.close()
}

// AwaitFolder calls waiting if another process has the folder, and reports false if ctx ends before it lets go.
func (s *Server) AwaitFolder(ctx context.Context, waiting func()) bool {
	announce := sync.OnceFunc(func() {
		s.log.InfoContext(ctx, "standing by until another lbreg has stopped using the data folder")
		waiting()
	})
	return wait.PollUntilContextCancel(ctx, checkInterval/20, true, func(context.Context) (bool, error) {
		if _, err := s.Room(); errors.Is(err, errInUse) || errors.Is(err, errRestarting) {
			announce()
			return false, nil
		}
		return true, nil
	}) == nil
}

// ShareReader lets the reader log in with this password too, in place of the last one that was shared.
func (s *Server) ShareReader(password string) { s.sharedReader.Store(&password) }

// Address is where the server listens. Call it only right after [Start].
func (s *Server) Address() netip.AddrPort {
	address := s.current.Load().Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// Identity is a name for the leader election that a restart keeps. It is empty if the folder could not be locked.
func (s *Server) Identity() string { return s.folder.identity }

// ClientOptions connect the process's own client, with no socket.
func (s *Server) ClientOptions() []nats.Option {
	return []nats.Option{
		nats.InProcessServer(s), nats.UserInfo(bus.AdminUser, s.passwords.Admin),
		nats.ReconnectWait(50 * time.Millisecond),
	}
}

var errRestarting = errors.New("the embedded NATS server is restarting")

// InProcessConn implements [nats.InProcessConnProvider].
func (s *Server) InProcessConn() (net.Conn, error) {
	if current := s.current.Load(); current != nil {
		return current.InProcessConn()
	}
	return nil, errRestarting
}

// Room is for [bus.Storage].
func (s *Server) Room() (int64, error) {
	if current := s.current.Load(); current != nil {
		return current.room, current.noRoom
	}
	return 0, errRestarting
}

// Check fails if the server has been down for a minute.
func (s *Server) Check(context.Context) error {
	if since := s.downSince.Load(); since != nil && time.Since(*since) > time.Minute {
		return errors.New("the embedded NATS server has been down for over a minute")
	}
	return nil
}

// start uses the data folder even if it is full, because the history in it can still be read.
func (s *Server) start(ctx context.Context) (err error) {
	i := &instance{}
	i.room, i.noRoom = s.folder.prepare()
	if s.folder.locked() {
		i.Server, err = s.launch(s.folder.dir)
	}
	if i.Server != nil && i.noRoom == nil && s.removeDamaged(ctx, i.Server) {
		i.stop()
		i.Server, err = s.launch(s.folder.dir)
	}
	if i.Server == nil {
		// JetStream does not start without a folder, even if all its streams are in memory.
		i.noRoom = errors.Join(i.noRoom, err)
		if i.scratch, err = os.MkdirTemp("/dev/shm", "lbreg-"); err != nil {
			i.scratch, err = os.MkdirTemp("", "lbreg-")
		}
		if err == nil {
			i.Server, err = s.launch(i.scratch)
		}
	}
	if err != nil {
		i.stop()
		return err
	}
	s.current.Store(i)
	return nil
}

func (s *Server) launch(storeDir string) (*server.Server, error) {
	options := &server.Options{
		Host: s.host, Port: s.port, NoSigs: true, CustomClientAuthentication: users{s.passwords, &s.sharedReader},
		JetStream: true, StoreDir: storeDir, SyncInterval: syncInterval,
		// Room limits the history. JetStream's own limit would be fixed by the free space at its start.
		JetStreamMaxStore: 1 << 50,
	}
	if s.port == 0 {
		options.Port = server.RANDOM_PORT
	}
	launched, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &logger{log: s.log, fatal: make(chan error, 1)}
	launched.SetLogger(log, false, false)
	launched.Start()
	select {
	case err = <-log.fatal:
	default:
		if launched.ReadyForConnections(30 * time.Second) {
			return launched, nil
		}
		err = errors.New("it did not become ready")
	}
	launched.Shutdown()
	launched.WaitForShutdown()
	return nil, err
}

func (i *instance) stop() {
	if i == nil {
		return
	}
	if i.Server != nil {
		i.Shutdown()
		i.WaitForShutdown()
	}
	if i.scratch != "" {
		_ = os.RemoveAll(i.scratch)
	}
}

// supervise restarts the server when that would repair it. A restart interrupts the queues,
// so restarts that do not help become rarer.
func (s *Server) supervise(ctx context.Context) {
	var restarts int
	var last time.Time
	for delay := checkInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = checkInterval
		reason := s.reasonToRestart()
		if reason == nil {
			continue
		}
		if time.Since(last) > 2*backoff.Cap {
			restarts = 0
		}
		restarts, last = restarts+1, time.Now()
		s.restart(ctx, reason)
		delay += backoff.After(restarts)
	}
}

func (s *Server) reasonToRestart() error {
	current := s.current.Load()
	if current == nil || !current.JetStreamEnabled() {
		return errors.New("JetStream has stopped")
	}
	problem := current.noRoom
	if problem == nil {
		problem = s.storeProblem(current.Server)
	}
	if problem != nil {
		_, err := s.folder.prepare()
		mustLeaveFolder := errors.Is(err, errInUse) && current.scratch == ""
		if usable := err == nil; !usable && !mustLeaveFolder {
			return nil // a restart cannot help yet
		}
	}
	return problem
}

func (s *Server) restart(ctx context.Context, reason error) {
	if errors.Is(reason, errInUse) {
		s.log.InfoContext(ctx, "restarting the embedded NATS server, because the data folder is now free")
	} else {
		s.log.WarnContext(ctx, "restarting the embedded NATS server to write the history again", "reason", reason)
	}
	s.downSince.CompareAndSwap(nil, new(time.Now()))
	s.current.Swap(nil).stop()
	if err := s.start(ctx); err != nil {
		s.log.ErrorContext(ctx, "cannot restart the embedded NATS server; retrying", "error", err)
		return
	}
	s.downSince.Store(nil)
}
