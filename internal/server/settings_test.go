package server

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kelseyhightower/envconfig"

	"github.com/lbreg/lbreg/internal/bus"
)

// effective decodes /configz.
func (s Settings) effective() (values map[string]string) {
	if err := json.Unmarshal(s.configz(""), &values); err != nil {
		panic(err)
	}
	return values
}

func load(t *testing.T, env ...string) (Settings, error) {
	t.Helper()
	for name := range (Settings{}).effective() {
		t.Setenv(name, "") // which restores it afterwards
		_ = os.Unsetenv(name)
	}
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
	return LoadSettings()
}

func TestBadSettingsNameTheVariableAndNoSecret(t *testing.T) {
	for _, v := range []string{
		"LBREG_NATS_URL=nats://user:hunter2@host:port",
		"LBREG_NATS_PASSWORD=hunter2",
		"LBREG_NATS_CA_FILE=testdata/missing",
		"LBREG_NATS_CERT_FILE=settings.go",
		"LBREG_PROFILE_ADDR=:6060",
		"LBREG_PROFILE_ADDR=0.0.0.0:6060",
		"LBREG_NAMESPACE=a/b",
		"LBREG_STATUS_URL=lbreg-status",
		"LBREG_NODEEVENTS_URL=http://user:hunter2@host",
		"LBREG_RESYNC=5",
		"LBREG_PEERS=a b",
		"LBREG_ADMISSION_URL=http://host:9443",
		"LBREG_ADMISSION_URL=https://user:hunter2@host:9443",
		"LBREG_ADMISSION_URL=https://host:9443/path",
		"LBREG_ADMISSION_URL=https://host:0",
		"LBREG_ADMISSION_SERVICE=a.b",
	} {
		name, _, _ := strings.Cut(v, "=")
		_, err := load(t, v)
		if err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", v, err)
		}
	}
}

func TestEffectiveSettingsHoldNoSecret(t *testing.T) {
	settings, err := load(t, "LBREG_NATS_URL=nats://u:hunter2@a:4222,hunter2@b,tls://u:hun@ter2@c,d",
		"LBREG_NATS_USER=u", "LBREG_NATS_PASSWORD=hunter2")
	if err != nil {
		t.Fatal(err)
	}
	got := settings.effective()
	for name, want := range map[string]string{
		"LBREG_NATS_URL": "nats://REDACTED@a:4222,REDACTED@b,tls://REDACTED@c,d", "LBREG_NATS_PASSWORD": "REDACTED",
		"LBREG_NATS_USER": "u", "LBREG_RESYNC": "5m0s", "LBREG_LOG_LEVEL": "INFO",
	} {
		if got[name] != want {
			t.Errorf("%s is %q, want %q", name, got[name], want)
		}
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`LBREG_[A-Z_]+`).FindAllString(string(page), -1)
	documented := slices.Compact(slices.Sorted(slices.Values(named)))
	if read := slices.Sorted(maps.Keys(Settings{}.effective())); !slices.Equal(documented, read) {
		t.Errorf("docs/settings.md has\n%v\nand lbreg reads\n%v", documented, read)
	}
}

func TestEffectiveSettingsHaveEnvconfigsNames(t *testing.T) {
	var names strings.Builder
	if err := envconfig.Usagef(prefix, &Settings{}, &names, "{{range .}}{{.Key}} {{end}}"); err != nil {
		t.Fatal(err)
	}
	want := slices.Sorted(strings.FieldsSeq(names.String()))
	if got := slices.Sorted(maps.Keys(Settings{}.effective())); !slices.Equal(got, want) {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}

func TestChoosingComponents(t *testing.T) {
	shared := bus.Access{NatsUrl: "nats"}
	external, dispatched := Settings{Access: shared}, Settings{Access: shared, StatusURL: "http://status"}
	for _, c := range []struct {
		list     string
		settings Settings
		want     string
	}{
		{"*", Settings{}, "bridge,nodeevents,reconcile,status"},
		{"*,-status", Settings{}, "bridge,nodeevents,reconcile"},
		{"status,-status,-reconcile,reconcile", external, "status"},
		{"*", dispatched, "bridge,nodeevents,reconcile,dispatcher:status"},
		{"*,-status", dispatched, "bridge,nodeevents,reconcile"},
		{"*,-dispatcher", dispatched, "bridge,nodeevents,reconcile"},
		{"dispatcher", dispatched, "dispatcher:status"},
		{"status", dispatched, "error: LBREG_STATUS_URL"},
		{"dispatcher", external, "error: no function to call"},
		{"-status", external, "error: nothing to run"},
		{"reconcile", Settings{}, "error: LBREG_NATS_URL"},
		{"*,-stats", Settings{}, `error: "-stats"`},
	} {
		got, err := Choose(strings.Split(c.list, ","), c.settings)
		want, fails := strings.CutPrefix(c.want, "error: ")
		failedRight := fails && err != nil && strings.Contains(err.Error(), want)
		choseRight := !fails && err == nil && got.String() == want
		if !failedRight && !choseRight {
			t.Errorf("%s: got %q and %v, want %s", c.list, got, err, c.want)
		}
	}
}
