package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is what some processes and their children use. It is read from Linux's /proc.
type Usage struct {
	// Memory is the proportional set size, in MiB.
	Memory float64
	CPU    time.Duration
}

// UsageOf counts nothing for a process that has just ended.
func UsageOf(ids ...int) (u Usage) {
	for _, id := range ids {
		read := func(name string) string {
			content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", id, name))
			return string(content)
		}
		var kilobytes float64
		_, rest, _ := strings.Cut(read("smaps_rollup"), "\nPss:")
		_, _ = fmt.Sscan(rest, &kilobytes)
		u.Memory += kilobytes / 1024
		// After the name come eleven fields, and then its own and its ended children's times, in hundredths.
		_, rest, _ = strings.Cut(read("stat"), ") ")
		for i, field := range strings.Fields(rest) {
			if ticks, _ := strconv.Atoi(field); i >= 11 && i < 15 {
				u.CPU += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
		children := UsageOf(childrenOf(id)...)
		u.Memory, u.CPU = u.Memory+children.Memory, u.CPU+children.CPU
	}
	return u
}

func childrenOf(id int) (children []int) {
	all, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, name := range all {
		content, _ := os.ReadFile(name)
		_, rest, _ := strings.Cut(string(content), ") ")
		if fields := strings.Fields(rest); len(fields) > 1 && fields[1] == strconv.Itoa(id) {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(name)))
			children = append(children, child)
		}
	}
	return children
}

// WatchMemory samples until the result is called, which returns the peak.
func WatchMemory(ids ...int) (stop func() float64) {
	done, peak := make(chan struct{}), make(chan float64)
	go func() {
		for highest := 0.0; ; {
			highest = max(highest, UsageOf(ids...).Memory)
			select {
			case <-time.After(250 * time.Millisecond):
			case <-done:
				peak <- highest
				return
			}
		}
	}()
	return func() float64 {
		close(done)
		return <-peak
	}
}
