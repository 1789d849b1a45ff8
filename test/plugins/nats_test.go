package plugins_test

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lbreg/lbreg/test/natstest"
)

const password = "password"

// guardedNATS has the users that are shipped, and one for each plugin, as the docs say to add them.
func guardedNATS(t *testing.T, plugins ...string) (url string) {
	users := string(must(os.ReadFile(inCheckout("deploy/knative/nats/users.conf"))))
	entry := string(must(os.ReadFile(inCheckout("examples/plugins/users.conf"))))
	for _, name := range plugins {
		users = strings.Replace(users, "users: [\n", "users: [\n"+strings.ReplaceAll(entry, "webhook", name), 1)
	}
	return natstest.New(t, regexp.MustCompile(`\$\w+_PASSWORD`).ReplaceAllString(users, password)).ClientURL()
}

func as(user, url string) []string {
	return []string{"LBREG_NATS_URL=" + url, "LBREG_NATS_USER=" + user, "LBREG_NATS_PASSWORD=" + password}
}

func TestPluginsUserReachesOnlyItsOwnSubjects(t *testing.T) {
	t.Parallel()
	url := guardedNATS(t, "webhook", "other")
	refused := func(subject string, try func(*nats.Conn) error) {
		conn, _ := natstest.Connect(t, url, nats.UserInfo("plugin-webhook", password))
		err := errors.Join(try(conn), conn.FlushTimeout(time.Minute))
		if err != nil || !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
			t.Errorf("%s: got %v and %v, want a refusal", subject, err, conn.LastError())
		}
	}
	for _, subject := range []string{
		"$JS.API.CONSUMER.CREATE.LBREG_EVENTS.plugin-webhook",
		"$JS.API.CONSUMER.DURABLE.CREATE.LBREG_EVENTS.plugin-webhook",
		"$JS.API.CONSUMER.MSG.NEXT.LBREG_EVENTS.plugin-other", "$JS.API.STREAM.MSG.GET.LBREG_STATE",
		"$KV.LBREG_LEASES.lb",
		"lbreg.subscribe.other", "lbreg.plugin.other.write", "lbreg.events.node.deleted.a",
		"lbreg.work.reconcile.urgent.balancer.lb", "_INBOX.reconcile.a",
	} {
		refused(subject, func(conn *nats.Conn) error { return conn.Publish(subject, nil) })
	}
	for _, subject := range []string{
		"lbreg.plugin.other.read", "lbreg.plugin.*.*", "_INBOX.reconcile.>", "lbreg.events.>", "lbreg.state.>",
	} {
		refused(subject, func(conn *nats.Conn) error { _, err := conn.SubscribeSync(subject); return err })
	}
}
