package bus_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func as(user string) bus.Access { return bus.Access{NatsUser: user, NatsPassword: "secret"} }

func TestTheShippedReaderReadsAndCannotWrite(t *testing.T) {
	t.Parallel()
	users := string(must(os.ReadFile("../../deploy/knative/nats/users.conf")))
	url := natstest.New(t, regexp.MustCompile(`\$\w+_PASSWORD`).ReplaceAllString(users, "secret")).ClientURL()
	connect := func(user string) *bus.Bus { return natstest.Bus(t, url, as(user).NatsOptions(url)...) }
	bridge, reconcile := connect("bridge"), connect("reconcile")
	must(natstest.Ensure(t, bridge.NewKeeper(bus.Storage{Replicas: 1})))
	check.NoError(t, bridge.RelayReads(t.Context()))
	check.NoError(t, reconcile.Log(t.Context(), about(event.WriteDecided, "web", "")))
	part := bus.Part{Hash: "a", Encode: func() ([]byte, error) { return []byte("1"), nil }}
	check.NoError(t, reconcile.StoreInput(t.Context(), "web", []bus.Part{part}))

	natstest.CheckReader(t, url, as(bus.ReaderUser), bridge, reconcile)
	must(connect(bus.ReaderUser).InputPart(t.Context(), part.Hash))
}

func TestAReaderWithTheJetStreamAPINeedsNoRelay(t *testing.T) {
	t.Parallel()
	url := natstest.New(t, `authorization { users: [
		{user: reader, password: secret, permissions: {publish: "$JS.API.>"}}
	] }`).ClientURL()
	check.NoError(t, natstest.Bus(t, url, as(bus.ReaderUser).NatsOptions(url)...).Check(t.Context()))
}
