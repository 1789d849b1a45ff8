// Command prebuild builds the sandbox's control plane if it is not cached, and
// prints its directory. Inside go test, the build would be silent and would
// count against the timeout. With -cluster, it builds the programs that run pods.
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
	flag.Parse()
	build := sandbox.ControlPlane
	if *cluster {
		build = sandbox.ClusterPrograms
	}
	dir, err := build(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
