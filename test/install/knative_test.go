package install_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/server/overhttp"
	"github.com/lbreg/lbreg/test/install"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func TestFunctionsOverHTTP(t *testing.T) {
	t.Parallel()
	k := install.New(t).StartKnative(2 * time.Second)
	s := newSite(t, k.Install)
	s.balancer.SetWriteDuration(100 * time.Millisecond)
	leader := k.StartBridge()
	standby := k.StartBridge()
	s.addNode(1)
	s.addNode(2)
	s.register()
	s.await(1, 2)

	t.Log("the leader has the metrics of functions that have gone")
	awaitZero(t, k, leader)
	leader.AwaitMetric(`lbreg_writes_total{registrar="web",result="OK"}`, 1, 2)
	leader.AwaitMetric(`lbreg_write_latency_seconds_sum`, 0.1, 120)
	leader.AwaitMetric(`lbreg_backends{registrar="web",state="registered"}`, 2, 2)
	leader.AwaitMetric(`lbreg_queue_waiting{function="reconcile",lane="urgent"}`, 0, 0)
	standby.AwaitMetric("lbreg_leader", 0, 0)
	if _, err := standby.Metric("lbreg_snapshot_age_seconds"); err == nil {
		t.Error("the standby exports the leader's metrics")
	}

	t.Log("heartbeats and renewals of the Lease wake nothing")
	before := requests(k)
	s.Ctl("patch", "node", "worker-1", "--subresource=status",
		`--patch={"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":"2030-01-01T00:00:00Z"}]}}`)
	age := `lbreg_registrar_sync_age_seconds{registrar="web"}`
	leader.AwaitMetric(age, leader.AwaitMetric(age, 0, math.Inf(1))+5, math.Inf(1))
	if after := requests(k); after != before {
		t.Errorf("the functions got %d requests while all was Ready", after-before)
	}

	t.Log("the standby takes over, with no write, and wakes them from zero")
	writes := len(s.balancer.Writes())
	leader.Stop()
	standby.AwaitMetric(fmt.Sprintf(`lbreg_provider_calls_total{balancer=%q,operation="read",result="OK"}`,
		s.balancer.ID), 1, math.Inf(1))
	if got := len(s.balancer.Writes()); got != writes {
		t.Errorf("the hand-over caused %d writes", got-writes)
	}
	s.Ctl("delete", "node", "worker-2")
	s.await(1)
	s.nothingRefused()
	s.traceReachesTheFunction()

	t.Log("what a function calls malformed is parked")
	_, js := s.dialAs(k, "operator")
	wrong := event.New(event.NewID(), "test", bus.WakeNode, "worker-1", time.Now(), struct{}{})
	data, err := json.Marshal(wrong)
	s.Must(err)
	_, err = js.Publish(t.Context(), bus.Queue{Function: bus.Reconcile, Lane: bus.Urgent}.Subject(wrong), data)
	s.Must(err)
	standby.AwaitMetric("lbreg_dead_letters", 1, 1)

	s.onlyTheDispatcherMayPost(k)
	s.natsUsersHaveOnlyTheirPermissions(k)

	t.Log("a function has the checks of what it uses")
	reconcile := k.Functions[bus.Reconcile].URL
	s.awaitPage(reconcile+"/healthz?verbose", "[+]ping ok\n[+]workers ok\n[+]nats ok\nok")
	s.awaitPage(reconcile+"/readyz?verbose", "[+]kubernetes ok\n[+]nats ok\nok")
	s.awaitPage(k.Functions[bus.NodeEvents].URL+"/readyz?verbose", "[+]kubernetes ok\nok")

	t.Log("an outage of NATS shows, and fails no liveness check")
	k.NATS.Shutdown()
	standby.AwaitMetric("lbreg_nats_up", 0, 0)
	for _, url := range []string{standby.OpsURL, reconcile} {
		_, err = install.Get(url + "/healthz")
		s.Must(err)
		body, _ := install.Get(url + "/readyz")
		contains(t, body, "[-]nats failed")
		settings, err := install.Get(url + "/configz")
		s.Must(err)
		contains(t, settings, `"LBREG_NATS_PASSWORD": "REDACTED"`)
		for name, password := range k.Passwords {
			if strings.HasSuffix(name, "_PASSWORD") && strings.Contains(settings+s.Logs(), password) {
				t.Errorf("%s is in /configz or a log", name)
			}
		}
	}
}

func awaitZero(t *testing.T, k *install.Knative, leader *install.Process) {
	t.Helper()
	check.Eventually(t, "the functions to scale to zero", func() error {
		if err := install.Idle(leader.OpsURL); err != nil {
			return err
		}
		for name, function := range k.Functions {
			if function.Usage().Running {
				return fmt.Errorf("%s runs", name)
			}
		}
		return nil
	})
}

func requests(k *install.Knative) (total int) {
	for _, function := range k.Functions {
		total += function.Usage().Requests
	}
	return total
}

// traceReachesTheFunction looks at the last write, which the deletion of a node caused.
func (s site) traceReachesTheFunction() {
	var last struct{ Msg, Event, Cause, Traceparent string }
	for line := range strings.Lines(s.Logs()) {
		if strings.Contains(line, `"msg":"writing"`) {
			s.Must(json.Unmarshal([]byte(line), &last))
		}
	}
	if last.Cause == last.Event ||
		!strings.HasPrefix(last.Traceparent, "00-"+strings.ReplaceAll(last.Cause, "-", "")+"-") {
		s.t.Errorf("reconcile logged %+v, want the trace of the node's event", last)
	}
}

func (s site) onlyTheDispatcherMayPost(k *install.Knative) {
	wake := event.New(event.NewID(), "test", bus.WakeRegistrar, "web", time.Now(), struct{}{})
	structured, err := json.Marshal(wake)
	s.Must(err)
	good := s.Token("lbreg-bridge", overhttp.Audience)
	for name, c := range map[string]struct {
		token, function string
		// body is nil for the event in binary mode.
		body []byte
		want int
	}{
		"structured":          {good, "status", structured, http.StatusNoContent},
		"binary":              {good, "", nil, http.StatusNoContent},
		"no token":            {"", "", structured, http.StatusUnauthorized},
		"not a token":         {"nonsense", "", structured, http.StatusUnauthorized},
		"the API server's":    {s.Token("lbreg-bridge"), "", structured, http.StatusUnauthorized},
		"another account's":   {s.Token("lbreg-status", overhttp.Audience), "", structured, http.StatusForbidden},
		"meant for another":   {good, "nodeevents", structured, http.StatusMisdirectedRequest},
		"not JSON":            {good, "", []byte("{"), http.StatusBadRequest},
		"an event with no id": {good, "", []byte(`{"specversion":"1.0"}`), http.StatusBadRequest},
		"too large":           {good, "", bytes.Repeat([]byte(" "), 1<<20+1), http.StatusRequestEntityTooLarge},
	} {
		url, status := k.Functions[bus.Status].URL, 0
		check.Eventually(s.t, "the review of the token", func() error {
			request, err := cehttp.NewHTTPRequestFromEvent(binding.WithForceBinary(s.t.Context()), url, wake)
			if c.body != nil {
				request, err = http.NewRequest(http.MethodPost, url, bytes.NewReader(c.body))
				request.Header.Set("Content-Type", "application/cloudevents+json")
			}
			s.Must(err)
			request.Header.Set("Authorization", "Bearer "+c.token)
			request.Header.Set("Lbreg-Function", c.function)
			response, err := http.DefaultClient.Do(request)
			s.Must(err)
			s.Must(response.Body.Close())
			if status = response.StatusCode; status == http.StatusServiceUnavailable {
				return errors.New(response.Status)
			}
			return nil
		})
		if status != c.want {
			s.t.Errorf("%s: got %d, want %d", name, status, c.want)
		}
	}
	s.badTokensLockNobodyOut(k)
}

// badTokensLockNobodyOut shows that a function can verify the signatures of a real API server.
func (s site) badTokensLockNobodyOut(k *install.Knative) {
	post := func(token string) (status int, body string) {
		request, err := http.NewRequest(http.MethodPost, k.Functions[bus.Status].URL, nil)
		s.Must(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		s.Must(err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		s.Must(err)
		return response.StatusCode, string(text)
	}
	unreviewed := s.Token("lbreg-bridge", overhttp.Audience)
	check.Eventually(s.t, "bad tokens to be refused without a review", func() error {
		if _, body := post(rand.Text()); !strings.Contains(body, "was not issued to") {
			return errors.New(body)
		}
		return nil
	})
	if status, body := post(unreviewed); status != http.StatusBadRequest {
		s.t.Errorf("the dispatcher's new token got %d %s, want a complaint about the missing event", status, body)
	}
}

func (s site) dialAs(k *install.Knative, user string) (*nats.Conn, jetstream.JetStream) {
	s.t.Helper()
	settings := bus.Access{
		NatsUser: user, NatsPassword: k.Passwords[strings.ToUpper(user)+"_PASSWORD"], NatsCaFile: k.Passwords["TLS_CA"],
	}
	return natstest.Connect(s.t, k.NATS.ClientURL(), settings.NatsOptions(k.NATS.ClientURL())...)
}

func (s site) natsUsersHaveOnlyTheirPermissions(k *install.Knative) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for _, args := range [][]string{{"why", "worker-2"}, {"replay"}, {"deadletters", "list"}, {"plugins"}} {
		cmd := s.Command(ctx, args...)
		cmd.Env = append(cmd.Env, "LBREG_NATS_URL="+k.NATS.ClientURL(), "LBREG_NATS_CA_FILE="+k.Passwords["TLS_CA"],
			"LBREG_NATS_USER=reader", "LBREG_NATS_PASSWORD="+k.Passwords["READER_PASSWORD"])
		if output, err := cmd.CombinedOutput(); err != nil {
			s.t.Errorf("the reader cannot run lbreg %v: %v\n%s", args, err, output)
		}
	}
	_, js := s.dialAs(k, "operator")
	dead, err := js.Stream(ctx, bus.DeadStream)
	s.Must(err)
	s.Must(dead.DeleteMsg(ctx, 1))

	for user, subjects := range map[string][]string{
		"reader": {
			"lbreg.work.status.urgent.node.x", "$JS.API.STREAM.MSG.DELETE.LBREG_DEAD",
			"$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.status-bulk",
		},
		"operator": {"lbreg.state.head", "lbreg.events.node.added.x", "$JS.API.STREAM.PURGE.LBREG_EVENTS"},
		"reconcile": {
			"lbreg.state.head", "lbreg.events.node.deleted.x", "lbreg.work.status.urgent.node.x",
			"$JS.API.STREAM.DELETE.LBREG_EVENTS",
		},
		"status": {
			"lbreg.state.head", "$KV.LBREG_LEASES.x", "lbreg.reports",
			"$JS.API.CONSUMER.MSG.NEXT.LBREG_WORK.reconcile-bulk",
		},
		"nodeevents": {"$JS.API.STREAM.MSG.GET.LBREG_STATE"},
		"bridge":     {"$KV.LBREG_LEASES.x", "$JS.API.STREAM.DELETE.LBREG_EVENTS"},
	} {
		conn, _ := s.dialAs(k, user)
		refused := func(subject string, err error) {
			s.Must(errors.Join(err, conn.Flush()))
			if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) ||
				!strings.Contains(err.Error(), subject) {
				s.t.Errorf("%s may use %s", user, subject)
			}
		}
		for _, subject := range subjects {
			refused(subject, conn.Publish(subject, nil))
		}
		_, err := conn.SubscribeSync("_INBOX.>")
		refused("_INBOX.>", err)
	}
	// Reconcile may read the Secrets, and leastPrivilege shows that it may read no ConfigMap.
	for _, password := range []string{"", k.Passwords["BRIDGE_PREFIX"], k.Passwords["BRIDGE_SUFFIX"]} {
		conn, err := natstest.Dial(k.NATS.ClientURL(), nats.RootCAs(k.Passwords["TLS_CA"]),
			nats.UserInfo("bridge", password))
		if conn.Close(); !errors.Is(err, nats.ErrAuthorization) {
			s.t.Errorf("the password %q got %v, want a refusal", password, err)
		}
	}
}
