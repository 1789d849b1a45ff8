package plugins_test

import (
	"strings"
	"testing"
	"time"

	"github.com/lbreg/lbreg/api/v1alpha1"
	"github.com/lbreg/lbreg/internal/plugins"
	"github.com/lbreg/lbreg/provider"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

func setWith(fields string) string {
	return result(`{"sets":[{"name":"web","backends":[{"name":"a"}],` + fields + `}]}`)
}

func TestInvalidOptionalFieldFailsTheRead(t *testing.T) {
	b := connect(t)
	const warning = `{"reason":"Odd","message":"m"}`
	for _, tc := range []struct{ reply, want string }{
		{result(`{"missing":["web"],"capabilities":{"pollInterval":-1}}`), "negative"},
		{result(`{"missing":["web"],"started":"9999-01-01T00:00:00Z"}`), "in the future"},
		{setWith(`"protocol":"SCTP"`), "neither TCP nor UDP"},
		{setWith(`"defaultWeight":65536`), "default weight"},
		{setWith(`"declared":[{"name":"a"}]`), "listed twice"},
		{setWith(`"declared":[{"name":"b","weight":-1}]`), "the weight -1"},
		{setWith(`"warnings":[{"reason":"two words","message":"m"}]`), "CamelCase"},
		{setWith(`"warnings":[` + strings.Repeat(warning+",", 8) + warning + `]`), "more than 8 warnings"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			script(t, b, map[string]string{"read": tc.reply})
			_, err := plugins.On(b).Balancer(v1alpha1.Plugin{Name: "p"}).Read(t.Context(), []string{"web"})
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s: got %v", tc.reply, err)
			}
		})
	}
}

func TestTextAndPollIntervalAreBounded(t *testing.T) {
	b := connect(t)
	reply := strings.ReplaceAll(`{"capabilities":{"pollInterval":1},"sets":[{"name":"web",
		"backends":[{"name":"a","healthDetail":TEXT}],"declared":[{"name":"b","healthDetail":TEXT}],
		"limitHint":TEXT,"cannotWrite":TEXT,"cannotAdd":TEXT,"warnings":[{"reason":"Odd","message":TEXT}],
		"healthError":{"code":"Odd","message":TEXT,"requestID":TEXT}}]}`,
		"TEXT", `"two\nlines\u001b`+strings.Repeat("x", 5000)+`"`)
	script(t, b, map[string]string{"read": result(reply)})
	state, err := plugins.On(b).Balancer(v1alpha1.Plugin{Name: "p"}).Read(t.Context(), []string{"web"})
	check.NoError(t, err)

	set := state.Sets[0]
	for _, got := range []string{
		set.Backends[0].HealthDetail, set.Declared[0].HealthDetail, set.LimitHint, set.CannotWrite, set.CannotAdd,
		set.Warnings[0].Message, set.HealthError.Message, set.HealthError.RequestID,
	} {
		if len(got) > 600 || !strings.Contains(got, `two\nlines\x1b`) {
			t.Errorf("got %d bytes: %.50q", len(got), got)
		}
	}
	if set.HealthError.Code != provider.Unavailable || state.Capabilities.PollInterval != time.Second {
		t.Errorf("got the code %s and the poll interval %s", set.HealthError.Code, state.Capabilities.PollInterval)
	}
}

func TestSettingOfflineCountsOnlyIfItReadsBack(t *testing.T) {
	b := connect(t)
	write := provider.Write{Set: "web", Update: []provider.Backend{{Name: "a", Drain: true, SetOffline: new(true)}}}
	for shown, done := range map[string]bool{
		`{"name":"a","offline":true,"drain":true}`: true,
		`{"name":"a","offline":true}`:              true,
		`{"name":"a","drain":true}`:                false,
	} {
		t.Run(shown, func(t *testing.T) {
			script(t, b, map[string]string{"write": result(`{}`), "read": backends(shown)})
			_, err := plugins.On(b).Balancer(v1alpha1.Plugin{Name: "p"}).Write(t.Context(), write)
			if (err == nil) != done {
				t.Errorf("got %v", err)
			}
		})
	}
}
