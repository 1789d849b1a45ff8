package check

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// Output is written by a command while a test reads it.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Shows waits until the text has been written.
func (o *Output) Shows(t testing.TB, want string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the output to show %q", want), func() error {
		if text := o.String(); !strings.Contains(text, want) {
			return fmt.Errorf("it is:\n%s", text)
		}
		return nil
	})
}
