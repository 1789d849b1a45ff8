// Command prebuild builds the sandbox's control plane if it is not cached, and
// prints its directory. Inside go test, the build would be silent and would
// count against the timeout.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/lbreg/lbreg/test/sandbox"
)

func main() {
	dir, err := sandbox.ControlPlane(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
