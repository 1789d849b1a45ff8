// Command bench measures the real lbreg on the sandbox, beside a bare baseline,
// and prints a table. It reads memory from /proc, so it needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"
)

// benchmarks each get a cluster of their own.
var benchmarks = []struct {
	name string
	run  func(*bench)
}{
	{"latency", latency},
	{"joins", joins},
	{"fanout", fanout},
	{"burst", burst},
	{"large", large},
	{"growth", growth},
	{"haproxy", haproxy},
	{"idle", idle},
	{"reload", reload},
	{"instances", instances},
	{"admission", admission},
	{"drains", drains},
	{"rollout", rollout},
}

var profileAddr = flag.String("profile", "", "loopback address on which lbreg serves pprof meanwhile")

func main() {
	var names []string
	for _, benchmark := range benchmarks {
		names = append(names, benchmark.name)
	}
	only := flag.String("run", "", "only the benchmarks that match: "+strings.Join(names, ", "))
	soakFor := flag.Duration("soak", 0, "in place of the benchmarks, churn nodes for this long")
	plot := flag.String("plot", "soak.svg", "where the soak draws its plot")
	flag.Parse()
	pattern, err := regexp.Compile(*only)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench: -run:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Printf("%d cores, %s, %s/%s\n\n", runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	fmt.Println("| Work | lbreg | Baseline | Floor | Target |\n|---|---|---|---|---|")
	if *soakFor > 0 {
		err = onNewCluster(ctx, func(b *bench) { soak(b, *soakFor, *plot) })
	}
	for _, benchmark := range benchmarks {
		if err == nil && *soakFor == 0 && pattern.MatchString(benchmark.name) {
			err = onNewCluster(ctx, benchmark.run)
		}
	}
	if err != nil {
		stop()
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1) //nolint:gocritic // stop has been called
	}
}
