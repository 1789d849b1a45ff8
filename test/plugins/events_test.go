package plugins_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/test/e2e/scenario"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/port"
	"github.com/lbreg/lbreg/test/sandbox/process"
)

// post is a request to the webhook, which waits for the test to answer it.
type post struct {
	Text   string `json:"text"`
	key    string
	answer chan<- int
}

type webhook struct {
	*scenario.World
	config string
	posts  chan post
}

func newWebhook(w *scenario.World) webhook {
	posts := make(chan post)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		answer := make(chan int, 1)
		p := post{key: r.Header.Get("Idempotency-Key"), answer: answer}
		_ = json.Unmarshal(must(io.ReadAll(r.Body)), &p)
		for queue := posts; ; queue = nil {
			select {
			case queue <- p:
			case status := <-answer:
				response.WriteHeader(status)
				return
			case <-r.Context().Done():
				return
			}
		}
	}))
	w.Cleanup(server.Close)
	return webhook{w, "LBREG_PLUGIN_CONFIG=url: " + server.URL, posts}
}

func (h webhook) next(want string) post {
	h.Helper()
	select {
	case p := <-h.posts:
		h.Contains(p.Text, want)
		return p
	case <-time.After(2 * time.Minute):
		h.Fatalf("no post says %q", want)
		return post{}
	}
}

// awaitConsumer waits until the plugin's events are being kept for it.
func awaitConsumer(w *scenario.World, url string, options ...nats.Option) {
	w.Helper()
	options = append(options,
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	conn := must(natstest.Dial(url, options...))
	defer conn.Close()
	w.Eventually("the consumer", func() error {
		_, err := must(jetstream.New(conn)).Consumer(w.Context(), bus.EventStream, "plugin-webhook")
		return err
	})
}

// Each process is its own NATS user, so this also shows that their permissions suffice.
func TestWebhookKilledMidCallLosesNothing(t *testing.T) {
	w := suite.World(t)
	url, hook := guardedNATS(t, "webhook", "label-weight"), newWebhook(w)
	for _, component := range []string{"bridge", "reconcile"} {
		cmd := w.Rig.Command(context.Background(), "run", "--components="+component)
		cmd.Env = slices.Concat(cmd.Env, as(component, url), []string{"LBREG_OPS_ADDR="})
		t.Cleanup(must(process.Start(cmd, w.Rig.LogFile())).Kill)
	}
	launch(t, example("label-weight"), as("plugin-label-weight", url)...)
	settings := append(as("plugin-webhook", url), hook.config)
	plugin := launch(t, example("webhook"), settings...)
	awaitConsumer(w, url, bus.Access{NatsUser: "operator", NatsPassword: password}.NatsOptions(url)...)

	w.AddNode(1, size("4"))
	w.Register(scenario.Web, weighted(v1alpha1.Fail))
	hook.next("web, set web: add n1 (NodeJoined)").answer <- http.StatusServiceUnavailable
	cutShort := hook.next("add n1")
	plugin.Kill()
	w.AddNode(2)
	awaitWeights(w, "10.0.0.1:4 10.0.0.2:1")

	launch(t, example("webhook"), settings...)
	var keys, texts []string
	for range 2 {
		p := hook.next("web, set web: add")
		p.answer <- http.StatusOK
		keys, texts = append(keys, p.key), append(texts, p.Text)
	}
	w.Contains(fmt.Sprint(keys, texts), cutShort.key, "add n1", "add n2")

	w.Eventually("both plugins to be listed", func() error {
		list := w.Rig.Command(w.Context(), "plugins")
		list.Env = append(list.Env, as("reader", url)...)
		both := regexp.MustCompile(`label-weight .* 1 +1 +Weight.*\nwebhook .* 1 +1 +Events`)
		if result := w.Exec(list); !both.MatchString(result.Stdout) {
			return fmt.Errorf("got %+v", result)
		}
		return nil
	})
	if strings.Contains(w.Logs(), "Permissions Violation") {
		t.Error("NATS refused lbreg something")
	}
}

func TestWebhookIsServedOverHTTP(t *testing.T) {
	w := suite.World(t)
	hook, address, account := newWebhook(w), must(port.Reserve(port.Loopback)), "bridge-"+strings.ToLower(rand.Text())
	t.Cleanup(address.Release)
	w.Kubectl("create", "serviceaccount", account)
	tokenFile := filepath.Join(t.TempDir(), "token")
	issue := func(audience string) {
		w.Must(os.WriteFile(tokenFile, []byte(w.Kubectl("create", "token", account, "--audience="+audience)), 0o600))
	}
	issue("lbreg-functions")
	launch(t, example("webhook"), hook.config, "LBREG_PLUGIN_HTTP=true", fmt.Sprint("PORT=", address.Port()),
		"KUBECONFIG="+w.Rig.Kubeconfig, "LBREG_CALLER=system:serviceaccount:default:"+account)
	w.Start("LBREG_PLUGIN_URLS=webhook=http://"+address.String(), "LBREG_PLUGIN_TOKEN_FILE="+tokenFile)
	awaitConsumer(w, w.Rig.NATSURL())

	w.AddNode(1)
	w.Register(scenario.Web)
	shows := func(what string, text func() string) {
		w.Eventually(what, func() error {
			if !strings.Contains(text(), what) {
				return errors.New("it is not there")
			}
			return nil
		})
	}
	shows("not valid for the audience lbreg-plugins", w.Logs)
	issue("lbreg-plugins")
	hook.next("add n1").answer <- http.StatusInternalServerError
	hook.next("add n1").answer <- http.StatusBadRequest
	shows("plugin-webhook", func() string { return w.Lbreg("deadletters", "list") })
	w.AddNode(2)
	hook.next("add n2").answer <- http.StatusOK
}
