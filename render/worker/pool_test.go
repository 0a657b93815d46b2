package worker

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestBuildsThatHaveProvedSlowLeaveAWorkerFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool()
		build := func(name string, takes time.Duration) {
			leave, err := p.enter(t.Context(), p.shareOf(""), name)
			if err != nil {
				t.Error(err)
				return
			}
			time.Sleep(takes)
			leave()
		}
		var running sync.WaitGroup
		for range 2 {
			running.Wait()
			for i := range 8 {
				running.Go(func() { build(fmt.Sprint("slow", i), time.Minute) })
			}
		}
		synctest.Wait()
		began := time.Now()
		build("quick", 0)
		if waited := time.Since(began); waited > 0 {
			t.Errorf("a quick build waited for %s", waited)
		}
		running.Wait()
	})
}
