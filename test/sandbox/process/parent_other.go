//go:build !linux

package process

import "syscall"

// dieWithParent has no equivalent here. Staying in the parent's process group
// at least lets Ctrl-C reach the child.
func dieWithParent() *syscall.SysProcAttr {
	return nil
}
