// Command app is the test cluster's pause container and, with an argument, its web server.
// The server is careless on purpose: SIGTERM ends it at once, and cuts its open requests.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if len(os.Args) > 1 {
		go func() { log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(answer))) }()
	}
	<-stop
}

func answer(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/long" {
		<-time.After(1500 * time.Millisecond)
	}
	fmt.Fprintln(w, "ok")
}
