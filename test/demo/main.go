// Command demo shows the real lbreg at work, against a real API server.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/lbreg/lbreg/test/rig"
	"github.com/lbreg/lbreg/test/sandbox"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running afterwards")
	haproxy := flag.Bool("haproxy", false, "move real traffic through HAProxy, in place of the simulated OCI")
	flag.Parse()
	story := ociStory
	if *haproxy {
		story = haproxyStory
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, story, *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, story func(*stage) error, keep bool) error {
	fmt.Println("Starting kube-apiserver and etcd...")
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	r, err := rig.New(ctx, cluster)
	if err != nil {
		return err
	}
	defer r.Close()

	s := newStage(ctx, r)
	defer s.close()
	if err := story(s); err != nil {
		return s.explain(err)
	}
	if keep {
		return s.linger()
	}
	return nil
}
