package sandbox

import "syscall"

// childAttributes keeps a terminal's Ctrl-C from the child, so that its parent
// can stop things in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
