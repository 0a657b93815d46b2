//go:build !race

package isolate

import (
	"fmt"
	"os"
	"syscall"
)

// arenaSlack is for the address space that the runtime reserves ahead, 64 MiB at a time.
const arenaSlack = 128 << 20

// setCeiling has the kernel refuse what would map more than so many further bytes. One
// allocation of gigabytes would otherwise be filled before the guard has had its turn.
func setCeiling(more int64) {
	statm, _ := os.ReadFile("/proc/self/statm") // Without it, there is only the guard.
	var allPages, other, dataPages int64
	if _, err := fmt.Sscan(string(statm), &allPages, &other, &other, &other, &other, &dataPages); err != nil {
		return
	}
	page := int64(os.Getpagesize())
	lower(syscall.RLIMIT_DATA, dataPages*page+more)
	// The runtime maps memory over what it has reserved, and the kernel does not count that as growth until the next time.
	lower(syscall.RLIMIT_AS, allPages*page+more+arenaSlack)
}

func lower(resource int, bytes int64) {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) == nil {
		limit.Cur = min(uint64(bytes), limit.Max)
		_ = syscall.Setrlimit(resource, &limit) // It is within the hard limit.
	}
}
