//go:build !race

package isolate

import (
	"fmt"
	"os"
	"syscall"
)

// setCeiling has the kernel refuse what would map more than so many further bytes. One
// allocation of gigabytes would otherwise be filled before the guard has had its turn.
func setCeiling(more int64) {
	statm, _ := os.ReadFile("/proc/self/statm") // Without it, there is only the guard.
	var other, dataPages int64
	var limit syscall.Rlimit
	if _, err := fmt.Sscan(string(statm), &other, &other, &other, &other, &other, &dataPages); err != nil || syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) != nil {
		return
	}
	limit.Cur = min(uint64(dataPages*int64(os.Getpagesize())+more), limit.Max)
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &limit) // It is within the hard limit.
}
