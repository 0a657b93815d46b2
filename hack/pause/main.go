// Pause does nothing until it is told to stop. It is the sandbox of every pod in
// the test on a real node, and that test's workload.
package main

import (
	"context"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}
