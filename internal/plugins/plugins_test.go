package plugins_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/event"
	"github.com/lbreg/lbreg/internal/bus"
	"github.com/lbreg/lbreg/internal/plan"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/internal/snapshot"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/natstest"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func connect(t *testing.T) *bus.Bus { return natstest.Bus(t, natstest.New(t, "").ClientURL()) }

// script runs the plugin "p", which has a fixed reply for each operation.
func script(t *testing.T, b *bus.Bus, replies map[string]string) {
	stop, err := b.ServePlugin("p", func(operation string, _ []byte) []byte { return []byte(replies[operation]) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
}

func result(json string) string { return `{"protocol":1,"result":` + json + `}` }

func backends(json string) string {
	return result(`{"sets":[{"name":"web","backends":[` + json + `]}]}`)
}

func TestNonsenseIsAFailedRead(t *testing.T) {
	b := connect(t)
	for reply, want := range map[string]string{
		``:                                 "no JSON object",
		`<html>`:                           "no JSON object",
		`null`:                             "names no protocol",
		`{"protocol":2,"result":[]}`:       "it speaks protocol 2, and this side speaks 1",
		`{"protocol":1}`:                   "neither a result nor an error",
		result(`null`):                     "neither a result nor an error",
		result(`{}`):                       "must list each once",
		result(`{"missing":["web","db"]}`): "must list each once",
		result(`{"sets":[{"name":"web","backends":[]}],"missing":["web"]}`):  "must list each once",
		result(`{"sets":[{"name":"web"}]}`):                                  "no list of backends",
		result(`{"sets":[{"name":"web","backends":[],"family":"IPX"}]}`):     "neither IPv4 nor IPv6",
		result(`{"missing":["web"],"limit":-1}`):                             "negative",
		backends(`{"address":"10.0.0.1","port":80}`):                         "needs a name",
		backends(`{"name":"a\nb"}`):                                          "plain text",
		backends(`{"name":"` + strings.Repeat("a", 256) + `"}`):              "up to 255 bytes",
		backends(`{"name":"a"},{"name":"a"}`):                                "listed twice",
		backends(`{"name":"a","address":"10.0.0.1"}`):                        "no port",
		backends(`{"name":"a","address":"10.0.0.1","port":65536}`):           "malformed",
		backends(`{"name":"a","address":"ten","port":80}`):                   "malformed",
		backends(`{"name":"a","weight":-1}`):                                 "the weight -1",
		backends(`{"name":"a","connections":-1}`):                            "negative number of connections",
		backends(`{"name":"a","health":"fine"}`):                             `the health "fine"`,
		`{"protocol":1,"error":{"code":"Odd","message":"two\nlines\u001b"}}`: `the plugin p says: two\nlines\x1b`,
	} {
		t.Run(want, func(t *testing.T) {
			script(t, b, map[string]string{"read": reply})
			state, err := plugins.On(b).Balancer(v1alpha1.Plugin{Name: "p"}).Read(t.Context(), []string{"web"})
			if err == nil || !strings.Contains(err.Error(), want) || provider.CodeOf(err) != provider.Unavailable ||
				state.Sets != nil {
				t.Errorf("%.100s: got %+v, %v", reply, state, err)
			}
		})
	}
}

func TestWriteCountsOnlyIfItReadsBack(t *testing.T) {
	b := connect(t)
	a := provider.Backend{Name: "a", Address: netip.MustParseAddr("10.0.0.1"), Port: 80, Weight: 1}
	const present, draining = `{"name":"a","address":"10.0.0.1","port":80,"weight":1}`,
		`{"name":"a","address":"10.0.0.1","port":80,"weight":1,"drain":true}`
	for name, tc := range map[string]struct {
		write        provider.Write
		done, undone string
	}{
		"add":    {provider.Write{Set: "web", Add: []provider.Backend{a}}, present, ""},
		"update": {provider.Write{Set: "web", Update: []provider.Backend{a}}, present, draining},
		"remove": {provider.Write{Set: "web", Remove: []provider.Backend{a}}, "", present},
	} {
		for _, shown := range []string{tc.done, tc.undone} {
			t.Run(name, func(t *testing.T) {
				script(t, b, map[string]string{"write": result(`{}`), "read": backends(shown)})
				if _, err := plugins.On(b).Balancer(v1alpha1.Plugin{Name: "p"}).Write(t.Context(),
					tc.write); (err == nil) != (shown == tc.done) {
					t.Errorf("with [%s] read back: got %v", shown, err)
				}
			})
		}
	}
}

// oneNodeJoins is an input whose plan asks one hook one question.
func oneNodeJoins(kind v1alpha1.HookType) *plan.Input {
	r := &v1alpha1.LBRegistrar{Spec: v1alpha1.LBRegistrarSpec{
		LoadBalancerID: "lb", BackendSetName: "web", Port: 80, Hooks: []v1alpha1.Hook{{Name: "p", Type: kind}},
	}}
	node := &event.Node{
		Name: "a", UID: "a", Ready: true,
		Addresses: []v1alpha1.NodeAddress{{Type: v1alpha1.InternalIP, Address: "10.0.0.1"}},
	}
	in := plan.NewInput(time.Now(), &snapshot.Snapshot{Nodes: []*event.Node{node}}, "lb", r, nil)
	in.Observed.Sets = []provider.Set{{Name: "web"}}
	return in
}

func TestNonsenseFromAHookIsAFailure(t *testing.T) {
	b := connect(t)
	for _, tc := range []struct {
		kind          v1alpha1.HookType
		results, want string
	}{
		{v1alpha1.WeightHook, `[]`, "0 results for 1 questions"},
		{v1alpha1.WeightHook, `[0]`, "the weight 0 is not from 1 to 100"},
		{v1alpha1.WeightHook, `[101]`, "the weight 101"},
		{v1alpha1.WeightHook, `["5"]`, "malformed"},
		{v1alpha1.WriteHook, `[{}]`, "neither allows nor gives a reason"},
		{v1alpha1.WriteHook, `[{"allow":true,"until":"2030-01-01T00:00:00Z"}]`, "both allows, and refuses"},
		{v1alpha1.WriteHook, `[{"reason":"no","until":"9999-01-01T00:00:00Z"}]`, "over a year"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			script(t, b, map[string]string{"weigh": result(tc.results), "allow-write": result(tc.results)})
			next := plugins.On(b).Plan(t.Context(), oneNodeJoins(tc.kind))
			if notices := fmt.Sprint(next.Record.Notices); next.Next() != nil ||
				!strings.Contains(notices, "Error HookFailed") || !strings.Contains(notices, tc.want) {
				t.Errorf("got the write %+v, and %s", next.Next(), notices)
			}
		})
	}
}

func TestDeadlineThatHasPassedStillLeavesAPause(t *testing.T) {
	b := connect(t)
	script(t, b, map[string]string{"allow-write": result(`[{"reason":"no","until":"2001-01-01T00:00:00Z"}]`)})
	if next := plugins.On(b).Plan(t.Context(), oneNodeJoins(v1alpha1.WriteHook)); next.Next() != nil ||
		next.RecheckIn.Round(time.Millisecond) != time.Second {
		t.Errorf("got the write %+v, and a recheck in %s", next.Next(), next.RecheckIn)
	}
}

func TestDeadlineDoesNotFollowAClockThatIsAhead(t *testing.T) {
	b := connect(t)
	until := time.Now().UTC().Format(time.RFC3339)
	script(t, b, map[string]string{"allow-write": result(`[{"reason":"no","until":"` + until + `"}]`)})
	ahead := oneNodeJoins(v1alpha1.WriteHook)
	ahead.Now = ahead.Now.Add(24 * time.Hour)
	refused := plugins.On(b).Plan(t.Context(), ahead)

	corrected := oneNodeJoins(v1alpha1.WriteHook)
	corrected.Registrar.Record = refused.Record
	if next := plan.Make(corrected); len(refused.Record.Hooks) != 1 || next.HookRequest == nil {
		t.Errorf("the hook is not asked again after its deadline: %+v", refused.Record.Hooks)
	}
}

func TestListNamesAnotherProtocol(t *testing.T) {
	b := connect(t)
	for _, reply := range []string{
		result(`{"name":"b"}`), result(`{"name":"b"}`), `{"protocol":2,"result":{"name":"a","offers":{}}}`,
	} {
		stop, err := b.AnswerRollCall([]byte(reply))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(stop)
	}
	check.Eventually(t, "all to answer in time", func() error {
		list, err := plugins.List(t.Context(), b, 100*time.Millisecond)
		if err != nil || len(list) != 2 || list[0].Name != "a" ||
			!strings.Contains(list[0].Problem, "speaks protocol 2") || list[1].Replicas != 2 || list[1].Problem != "" {
			return errors.Join(err, fmt.Errorf("got %+v", list))
		}
		return nil
	})
}
