// Command prebuild builds the sandbox's control plane if it is not cached, and
// prints its directory. Inside go test, the build would be silent and would
// count against the timeout. Its flags choose other programs.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/lbreg/lbreg/test/sandbox"
)

func main() {
	cluster := flag.Bool("cluster", false, "build kubelet, kube-proxy, the scheduler and the controllers")
	helm := flag.Bool("helm", false, "build helm")
	flag.Parse()
	build := sandbox.ControlPlane
	switch {
	case *cluster:
		build = sandbox.ClusterPrograms
	case *helm:
		build = sandbox.Helm
	}
	dir, err := build(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
