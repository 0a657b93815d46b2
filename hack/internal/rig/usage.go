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
	// Memory is the proportional set size in MiB, and Anonymous the part that is not the program's file.
	Memory, Anonymous float64
	CPU               time.Duration
}

// UsageOf counts nothing for a process that has just ended.
func UsageOf(ids ...int) (u Usage) {
	for _, id := range ids {
		read := func(name string) string {
			content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", id, name))
			return string(content)
		}
		rollup := read("smaps_rollup")
		u.Memory, u.Anonymous = u.Memory+mebibytes(rollup, "Pss"), u.Anonymous+mebibytes(rollup, "Pss_Anon")
		// After the name come eleven fields, and then its own and its ended children's times, in hundredths.
		_, rest, _ := strings.Cut(read("stat"), ") ")
		for i, field := range strings.Fields(rest) {
			if ticks, _ := strconv.Atoi(field); i >= 11 && i < 15 {
				u.CPU += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
		children := UsageOf(childrenOf(id)...)
		u = Usage{u.Memory + children.Memory, u.Anonymous + children.Anonymous, u.CPU + children.CPU}
	}
	return u
}

// AnonymousOf returns a process's own anonymous memory in MiB, and that of its largest child.
func AnonymousOf(id int) (own, largestChild float64) {
	for _, child := range childrenOf(id) {
		largestChild = max(largestChild, UsageOf(child).Anonymous)
	}
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", id)) // One that has ended uses none.
	return mebibytes(string(rollup), "Pss_Anon"), largestChild
}

func mebibytes(rollup, key string) float64 {
	var kibibytes float64
	_, rest, _ := strings.Cut(rollup, "\n"+key+":")
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024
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

// WatchMemory samples until the result is called, which returns the peaks.
func WatchMemory(ids ...int) (stop func() Usage) {
	done, result := make(chan struct{}), make(chan Usage)
	go func() {
		for peak := (Usage{}); ; {
			now := UsageOf(ids...)
			peak.Memory, peak.Anonymous = max(peak.Memory, now.Memory), max(peak.Anonymous, now.Anonymous)
			select {
			case <-time.After(250 * time.Millisecond):
			case <-done:
				result <- peak
				return
			}
		}
	}()
	return func() Usage {
		close(done)
		return <-result
	}
}
