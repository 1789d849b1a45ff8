package history_test

import (
	"testing"

	"github.com/lbreg/lbreg/internal/bus"
)

func TestAMistypedReplayIsNoDifference(t *testing.T) {
	t.Parallel()
	for command, says := range map[string]string{
		"replay web":           `unknown command "web"`,
		"replay --nats=unused": "none of the others can be",
		"replay --quickly":     "see lbreg replay --help",
		"replay -o yaml":       "give text or json",
	} {
		source("--file="+firstExport).expect(t, 2, command, says)
	}
}

func TestAServerAndAClusterAreRefusedTogether(t *testing.T) {
	t.Parallel()
	s := newStore(t, bus.Storage{})
	for _, command := range []string{"events", "why worker-1", "timeline -o -", "deadletters list", "plugins"} {
		s.expect(t, 1, command+" --context=prod", "give only one")
	}
	s.expect(t, 2, "replay --kubeconfig=prod.yaml", "give only one")
}
