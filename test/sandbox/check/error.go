package check

import "testing"

// NoError ends the test if a step that it rests on has failed.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
