package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// These subjects belong to no stream: a call with no subscriber fails at once.
const (
	pluginPrefix    = "lbreg.plugin."
	rollCallSubject = "lbreg.plugins"
	subscribePrefix = "lbreg.subscribe."
)

// ErrNobody means that nothing listens where a request went.
var ErrNobody = nats.ErrNoResponders

// PluginFunction is the name of a plugin's consumer and dead letters, and the usual name of its NATS user.
func PluginFunction(plugin string) Function { return Function("plugin-" + plugin) }

// CallPlugin sends a request to one replica of a plugin, and returns its reply.
func (b *Bus) CallPlugin(ctx context.Context, plugin, operation string, request []byte) ([]byte, error) {
	return b.request(ctx, pluginPrefix+Token(plugin)+"."+operation, request)
}

// ServePlugin answers a share of the calls to a plugin.
func (b *Bus) ServePlugin(
	plugin string, answer func(operation string, request []byte) []byte,
) (stop func(), err error) {
	return b.serve(pluginPrefix+Token(plugin)+".*", "replicas", answer)
}

// RollCall returns the reply of each replica of each plugin that has answered when ctx ends.
func (b *Bus) RollCall(ctx context.Context) (replies [][]byte, err error) {
	inbox, err := b.conn.SubscribeSync(b.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	subject := rollCallSubject
	if b.relayed {
		subject = relayPrefix + relayedRollCall
	}
	if err := b.conn.PublishRequest(subject, inbox.Subject, nil); err != nil {
		return nil, err
	}
	for {
		switch msg, err := inbox.NextMsgWithContext(ctx); {
		case err == nil:
			replies = append(replies, msg.Data)
		case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNobody):
			// A denied publish shows nowhere else, and must not read as "no plugins".
			return replies, b.conn.LastError()
		default:
			return nil, err
		}
	}
}

// AnswerRollCall gives every roll call the same reply.
func (b *Bus) AnswerRollCall(reply []byte) (stop func(), err error) {
	return b.serve(rollCallSubject, "", func(string, []byte) []byte { return reply })
}

// RequestSubscription asks the bridge for the plugin's consumer. The subject
// names the plugin, so NATS's permissions decide who may ask for which.
func (b *Bus) RequestSubscription(ctx context.Context, plugin string, request []byte) ([]byte, error) {
	return b.request(ctx, subscribePrefix+Token(plugin), request)
}

// ServeSubscriptions answers [Bus.RequestSubscription].
func (b *Bus) ServeSubscriptions(answer func(plugin string, request []byte) []byte) (stop func(), err error) {
	return b.serve(subscribePrefix+"*", "", answer)
}

func (b *Bus) request(ctx context.Context, subject string, request []byte) ([]byte, error) {
	if err := b.Connected(); err != nil {
		return nil, err
	}
	reply, err := b.conn.RequestWithContext(ctx, subject, request)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// serve answers requests concurrently, giving answer the last token of the
// subject. Stop waits for those that are running.
func (b *Bus) serve(
	subject, group string, answer func(token string, request []byte) []byte,
) (stop func(), err error) {
	var running sync.WaitGroup
	var stopping sync.Mutex
	stopped := false
	subscription, err := b.conn.QueueSubscribe(subject, group, func(msg *nats.Msg) {
		stopping.Lock()
		defer stopping.Unlock()
		if stopped {
			return
		}
		running.Go(func() {
			token := msg.Subject[strings.LastIndex(msg.Subject, ".")+1:]
			if err := msg.Respond(answer(token, msg.Data)); err != nil {
				b.log.Warn("cannot send a reply", "subject", msg.Subject, "error", err)
			}
		})
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	if b.conn.IsConnected() {
		_ = b.conn.FlushTimeout(requestTimeout) // so that a call which follows is received
	}
	return func() {
		_ = subscription.Unsubscribe()
		stopping.Lock()
		stopped = true
		stopping.Unlock()
		running.Wait()
	}, nil
}
