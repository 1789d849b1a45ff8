package main

import (
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
)

// followEvents prints the event log from its start.
func (s *stage) followEvents() {
	s.await("the event log", func() error {
		conn, err := nats.Connect(s.NATSURL())
		if err != nil {
			return err
		}
		js, _ := jetstream.New(conn)
		consumer, err := js.OrderedConsumer(s.ctx, bus.EventStream, jetstream.OrderedConsumerConfig{})
		if err == nil {
			_, err = consumer.Consume(func(msg jetstream.Msg) {
				if e, err := event.Decode(msg.Data()); err == nil {
					s.report("event", strings.TrimPrefix(e.Type(), "dev.lbreg.")+" "+e.Subject())
				}
			})
		}
		if err != nil {
			conn.Close()
		}
		return err
	})
}
