//go:build !linux

package volume

import (
	"errors"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// New skips the test.
func New(t *testing.T, _ int) string {
	t.Helper()
	check.Skip(t, errors.New("tests of a full volume need Linux"))
	return ""
}
