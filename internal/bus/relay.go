package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS checks neither the reply subject of a request nor the deliver subject of a consumer, so
// whoever may call the JetStream API can make the server publish to any subject. The reader may
// therefore publish only under relayPrefix, and lbreg forwards the requests that are safe.
const (
	// ReaderUser is the NATS user that can read the history and do nothing else.
	ReaderUser = "reader"
	// ReaderPublish and ReaderSubscribe are all the permissions of [ReaderUser].
	ReaderPublish   = relayPrefix + ">"
	ReaderSubscribe = readerInbox + ".>"

	relayPrefix = "lbreg.read."
	readerInbox = nats.InboxPrefix + ReaderUser
	// readerConsumer begins the name of a reader's consumer, so that it cannot touch a plugin's.
	readerConsumer = "reader-"
	// relayedRollCall stands for rollCallSubject under relayPrefix.
	relayedRollCall = "PLUGINS"
)

const (
	historyStream  = `(` + EventStream + `|` + InputStream + `|` + DeadStream + `)`
	readersOwnName = historyStream + `\.(` + readerConsumer + `[\w-]+)`
)

var (
	consumerCreation = regexp.MustCompile(`^CONSUMER\.CREATE\.` + readersOwnName +
		`(?:\.(` + regexp.QuoteMeta(lateSubject) + `))?$`)
	readOnlyRequest = regexp.MustCompile(`^(INFO` +
		`|STREAM\.(INFO|MSG\.GET)\.(` + historyStream + `|` + CheckpointStream + `)` +
		`|DIRECT\.GET\.` + InputStream + `\..+` +
		`|CONSUMER\.(INFO|DELETE|MSG\.NEXT)\.` + readersOwnName + `)$`)
)

// RelayReads forwards the requests of [ReaderUser] until ctx ends. Replies go straight to the reader.
func (b *Bus) RelayReads(ctx context.Context) error {
	subscription, err := b.conn.QueueSubscribe(ReaderPublish, "relay", func(msg *nats.Msg) {
		if !strings.HasPrefix(msg.Reply, readerInbox+".") {
			return
		}
		subject, data, err := relayed(strings.TrimPrefix(msg.Subject, relayPrefix), msg.Data)
		if err == nil {
			err = b.conn.PublishRequest(subject, msg.Reply, data)
		}
		if err != nil {
			refusal, _ := json.Marshal(struct {
				Error jetstream.APIError `json:"error"`
			}{jetstream.APIError{Code: 403, Description: err.Error()}})
			_ = msg.Respond(refusal)
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", ReaderPublish, err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() })
	return nil
}

// relayed returns what to send in place of a reader's request.
func relayed(request string, data []byte) (subject string, body []byte, err error) {
	subject = jetstream.DefaultAPIPrefix + request
	switch created := consumerCreation.FindStringSubmatch(request); {
	case request == relayedRollCall:
		return rollCallSubject, nil, nil
	case readOnlyRequest.MatchString(request):
		return subject, data, nil
	case created != nil:
		body, err = pullConsumer(created[1], created[2], created[3], data)
		return subject, body, err
	}
	return "", nil, fmt.Errorf("the NATS user %s can only read the history", ReaderUser)
}

// pullConsumer keeps only the starting point of the consumer that a reader asks for.
func pullConsumer(stream, name, subject string, data []byte) ([]byte, error) {
	var request struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
	}
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	asked := request.Config
	request.Stream, request.Config = stream, jetstream.ConsumerConfig{
		Name: name, FilterSubject: subject,
		DeliverPolicy: asked.DeliverPolicy, OptStartSeq: asked.OptStartSeq, OptStartTime: asked.OptStartTime,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: time.Minute, Replicas: 1, MemoryStorage: true,
	}
	return json.Marshal(request)
}

// usesRelay reports whether a connection is the reader's, on a server that has the relay's permission.
// A server that someone else configured may grant the JetStream API instead.
func usesRelay(conn *nats.Conn) bool {
	if conn.Opts.InboxPrefix != readerInbox {
		return false
	}
	// A refusal stays in LastError, so the question gets a connection of its own.
	options := conn.Opts
	options.AsyncErrorCB = func(*nats.Conn, *nats.Subscription, error) {}
	probe, err := options.Connect()
	if err != nil {
		return true
	}
	defer probe.Close()
	asked := probe.Publish(relayPrefix+"INFO", nil) == nil && probe.FlushTimeout(requestTimeout) == nil
	return !asked || probe.LastError() == nil
}
