package lanes

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowWorkDelaysOthersOnlyUntilItHasShownItself(t *testing.T) {
	for name, parties := range map[string]int{"one party": 1, "many parties": 8} {
		synctest.Test(t, func(t *testing.T) {
			road := New(4)
			var running sync.WaitGroup
			for range parties {
				share := road.Share()
				for range 20 {
					running.Add(1)
					share.Go(func() {
						defer running.Done()
						time.Sleep(10 * time.Second)
					})
				}
			}
			time.Sleep(3*patience + time.Millisecond)
			for range 100 {
				began := time.Now()
				leave, err := road.Share().Enter(t.Context())
				if err != nil || time.Since(began) > 0 {
					t.Fatalf("%s: quick work waited for %s: %v", name, time.Since(began), err)
				}
				leave()
				time.Sleep(time.Second)
			}
			running.Wait()
		})
	}
}

func TestPartiesTakeTurnsAndACancelledWaitTakesNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		road, order := New(1), make(chan string, 4)
		leave, _ := road.Share().Enter(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := road.Share().Enter(ctx); err == nil {
			t.Fatal("two have the one place")
		}
		many, few := road.Share(), road.Share()
		for range 3 {
			many.Go(func() { order <- "many " })
		}
		few.Go(func() { order <- "few " })
		leave()
		if have := <-order + <-order + <-order + <-order; have != "many few many many " {
			t.Errorf("the order is %s", have)
		}
	})
}

func TestABusyServerGetsNoMoreWorkAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const width = 32
		road := New(width)
		var running sync.WaitGroup
		var inFlight atomic.Int64
		for range 1000 {
			running.Add(1)
			road.Share().Go(func() {
				defer running.Done()
				defer inFlight.Add(-1)
				// The server takes longer the more it has to do.
				n := inFlight.Add(1)
				if n > 3*width {
					t.Errorf("%d are in flight", n)
				}
				time.Sleep(600*time.Millisecond + time.Duration(n)*10*time.Millisecond)
			})
		}
		running.Wait()
	})
}
