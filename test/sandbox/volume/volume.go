// Package volume gives a test a small file system that it can fill.
package volume

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/lbreg/lbreg/test/sandbox/check"
)

// Fill takes all the free space of a folder from [New], until free is called.
func Fill(t *testing.T, dir string) (free func()) {
	t.Helper()
	file, err := os.CreateTemp(dir, "filler")
	check.NoError(t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("fill %s: %v", dir, err)
	}
	return func() { check.NoError(t, os.Remove(file.Name())) }
}
