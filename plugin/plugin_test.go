package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/plugin/hook"
)

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q in it", got, want)
	}
}

func newPlugin(t *testing.T) *Plugin {
	p, err := Init("test")
	if err != nil {
		t.Fatal(err)
	}
	p.Log = slog.New(slog.DiscardHandler)
	return p
}

func TestImportsNoCloudSDKAndNoServer(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "./...", "../provider/providertest").Output()
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(output), "github.com/nats-io/nats.go\n")
	for _, heavy := range []string{"github.com/oracle/", "github.com/nats-io/nats-server"} {
		if strings.Contains(string(output), heavy) {
			t.Errorf("a plugin would import %s", heavy)
		}
	}
}

func TestConfigIsDecodedStrictly(t *testing.T) {
	for source, want := range map[string]string{
		"":                              "{/etc 1} <nil>",
		`{"port": 2}`:                   "{/etc 2} <nil>",
		"\ufeff# mine\r\ndir: /tmp\r\n": "{/tmp 1} <nil>",
		"dir: /tmp\n---\nport: 2":       "{/tmp 2} <nil>",
		"prot: 2":                       `correct LBREG_PLUGIN_CONFIG: unknown field "prot"`,
		"Port: 2":                       `unknown field "Port"`,
		"port: 2\nport: 3":              `"port" already set`,
		"port: two":                     "cannot unmarshal string",
	} {
		t.Setenv("LBREG_PLUGIN_CONFIG", source)
		config := struct {
			Dir  string `json:"dir"`
			Port int    `json:"port"`
		}{"/etc", 1}
		err := newPlugin(t).UnmarshalConfig(&config)
		contains(t, fmt.Sprintln(config, err), want)
	}
}

func TestNameMustBeFitForASubject(t *testing.T) {
	t.Setenv("LBREG_PLUGIN_NAME", "a.>")
	_, err := Init("test")
	contains(t, err, `"a.>" cannot be a plugin's name`)
}

// inverse divides by the weight, which may panic, and holds every removal.
type inverse struct{}

func (*inverse) Weigh(_ context.Context, call Call, b hook.Backend) (int, error) {
	return 100 / b.Weight, call.UnmarshalConfig(&struct{}{})
}

func (*inverse) AllowRemoval(_ context.Context, call Call, r hook.Removal) (hook.Verdict, error) {
	return hook.Refuse(call.Registrar+" needs "+r.Node, r.Since.Add(time.Hour)), nil
}

type subscriber []string

func (s subscriber) EventTypes() []string                    { return s }
func (subscriber) Handle(context.Context, event.Event) error { return nil }

func TestRegisterNamesMistakes(t *testing.T) {
	p := newPlugin(t)
	contains(t, p.Start(t.Context()), "call Register first")
	contains(t, p.Register(inverse{}), "pass a pointer")
	contains(t, p.Register(subscriber{}), "name at least one")
	contains(t, p.Register(subscriber{bus.WakeNode}), "the log has no events of type")
	contains(t, p.Register(&inverse{}), "<nil>")
	contains(t, p.Register(&inverse{}), "already offers Weight")
	contains(t, string(p.info()), `"offers":["Weight","Removal"]`)
}

func TestAnswers(t *testing.T) {
	p := newPlugin(t)
	contains(t, p.Register(&inverse{}), "<nil>")
	request := func(sent time.Time, rest string) string {
		return fmt.Sprintf(`{"protocol":1,"sent":%q,"timeoutMillis":60000,"registrar":"web",%s}`,
			sent.Format(time.RFC3339), rest)
	}
	now := time.Now()
	for _, tc := range []struct{ operation, request, want string }{
		{"weigh", request(now, `"params":[{"weight":2},{"weight":5}],"later":1`), `{"protocol":1,"result":[50,20]}`},
		{"allow-removal", request(now, `"params":[{"node":"a","since":"2027-01-01T00:00:00Z"}]`),
			`"result":[{"reason":"web needs a","until":"2027-01-01T01:00:00Z"}]`},
		{"weigh", request(now, `"params":[{}]`), `"error":{"code":"Unavailable","message":"panic: `},
		{"weigh", request(now, `"params":[{"weight":1}],"config":{"odd":1}`),
			`"code":"Misconfigured","message":"correct its config in the spec: unknown field`},
		{"weigh", request(now, `"params":7`), "the params are malformed"},
		{"weigh", request(now.Add(-time.Minute), `"params":[]`), "it was dropped"},
		{"weigh", `{"protocol":2,"sent":0}`, "it speaks protocol 2, and this side speaks 1"},
		{"write", request(now, `"params":{}`), "it cannot write, since it offers only [Weight Removal]"},
	} {
		contains(t, string(p.answer(t.Context(), tc.operation, []byte(tc.request))), tc.want)
	}
}
