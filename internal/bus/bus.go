// Package bus is everything that lbreg keeps in NATS: the event log, the
// wake-ups, the snapshot, the leases and the dead letters. All of it but the
// history can be rebuilt from Kubernetes.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/internal/snapshot"
)

// Each of these must be longer than the one before, so that neither a message nor a
// lease needs renewing while a handler runs.
const (
	// HandlerTimeout bounds one call of a function.
	HandlerTimeout = 20 * time.Second
	leaseTTL       = 25 * time.Second
	// DispatchTimeout bounds a call over HTTP.
	DispatchTimeout = 28 * time.Second
	ackWait         = 30 * time.Second
)

// requestTimeout bounds one exchange with NATS.
const requestTimeout = 5 * time.Second

// Bus is a connection to NATS that reconnects after any outage.
type Bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger

	// relayed means that requests go through [Bus.RelayReads].
	relayed bool
	// session ends when the connection is lost.
	session atomic.Pointer[session]

	state, checkpoint snapshotStore
	inputs            lazy[jetstream.Stream]
	leases            lazy[jetstream.KeyValue]

	logWrites, inputWrites failFast
	// storingMany is a lock that can be waited for with a limit.
	storingMany chan struct{}
	// unlogged is the time of the first failed [Bus.Log] that the bridge has not been told of.
	unlogged atomic.Pointer[time.Time]

	// written has the shards that this process last stored, so that its readers hold no second copy.
	written atomic.Pointer[[]snapshot.Shard]
}

type session struct {
	context.Context
	end context.CancelFunc
}

func newSession() *session {
	ctx, end := context.WithCancel(context.Background())
	return &session{ctx, end}
}

// Connect returns at once. If NATS is down, calls fail until it is back.
func Connect(url string, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	b := &Bus{
		log:        log,
		state:      snapshotStore{name: StateStream, prefix: statePrefix},
		checkpoint: snapshotStore{name: CheckpointStream, prefix: checkpointPrefix},

		storingMany: make(chan struct{}, 1),
	}
	b.session.Store(newSession())
	defaults := []nats.Option{
		nats.Name("lbreg"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(5 * time.Second),
		// A buffered publish would arrive long after its caller had given up.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				b.session.Swap(newSession()).end()
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected to NATS") }),
		// A denied publish shows only here; its caller sees a timeout.
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Error("NATS reported an error", "error", err)
		}),
	}
	var err error
	options = slices.Concat(defaults, options, []nats.Option{LocalCredentials})
	if b.conn, err = nats.Connect(url, options...); err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	api := jetstream.DefaultAPIPrefix
	if b.relayed = usesRelay(b.conn); b.relayed {
		api = relayPrefix
	}
	b.js, err = jetstream.NewWithAPIPrefix(b.conn, api,
		jetstream.WithPublishAsyncTimeout(requestTimeout), jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		b.conn.Close()
		return nil, err
	}
	return b, nil
}

// Close ends the connection, after sending what is buffered.
func (b *Bus) Close() {
	if b.conn.IsConnected() {
		_ = b.conn.FlushTimeout(time.Second)
	}
	b.conn.Close()
}

// Connected returns an error unless NATS is connected.
func (b *Bus) Connected() error {
	if !b.conn.IsConnected() {
		return errors.Join(errors.New("no NATS server answers"), b.conn.LastError())
	}
	return nil
}

// CheckOpen fails once the client has stopped reconnecting, which only a restart repairs.
func (b *Bus) CheckOpen(context.Context) error {
	if b.conn.IsClosed() {
		return errors.Join(errors.New("the connection to NATS is closed permanently"), b.conn.LastError())
	}
	return nil
}

// maxData is the most data that fits in a message, with room left for its headers.
func (b *Bus) maxData() int {
	const defaultMaxPayload, headers = 1 << 20, 512
	return int(cmp.Or(b.conn.MaxPayload(), defaultMaxPayload)) - headers
}

// Check returns an error unless NATS is connected and JetStream answers.
func (b *Bus) Check(ctx context.Context) error {
	if err := b.Connected(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := b.js.AccountInfo(ctx); err != nil {
		return fmt.Errorf("JetStream does not answer (is nats-server running with -js?): %w", err)
	}
	return nil
}

// lazy holds a handle that takes a request to open. A handle is only a name,
// so it stays valid when its stream is recreated.
type lazy[T any] struct{ handle atomic.Pointer[T] }

func (l *lazy[T]) get(ctx context.Context, name string, open func(context.Context, string) (T, error)) (T, error) {
	if handle := l.handle.Load(); handle != nil {
		return *handle, nil
	}
	handle, err := open(ctx, name)
	if err == nil {
		l.handle.Store(&handle)
	}
	return handle, err
}
