package history_test

import (
	"testing"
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
