// Command lbreg keeps the backends of load balancers in step with a Kubernetes cluster's nodes.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/lbreg/lbreg/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
