package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/lbreg/lbreg/test/cluster/trial"
	"github.com/lbreg/lbreg/test/sandbox/check"
)

// The load is 100 requests a second. Enough of them take 1.5 s that every pod always has some open.
const (
	pace          = 10 * time.Millisecond
	longEvery     = 5
	keptAliveEach = 2
)

// load sends requests through HAProxy, and never repeats one.
type load struct {
	cancel context.CancelFunc
	open   sync.WaitGroup

	mu     sync.Mutex
	result trial.Result
}

// startLoad opens a connection for each request. With keepAlive, half of the requests reuse one.
// It asks destination where to send each.
func startLoad(keepAlive bool, destination func(n int) string) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{cancel: cancel}
	fresh := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	reusing := &http.Client{
		Timeout: fresh.Timeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 10 * time.Second},
	}
	l.open.Go(func() {
		for n, tick := 0, time.Tick(pace); ctx.Err() == nil; n++ {
			<-tick
			client, path := fresh, "/"
			if keepAlive && n%keptAliveEach == 0 {
				client = reusing
			}
			if n%longEvery == 0 {
				path = "/long"
			}
			l.open.Go(func() { l.send(client, "http://"+destination(n)+path) })
		}
	})
	return l
}

func (l *load) send(client *http.Client, url string) {
	began := time.Now()
	// Go's client would quietly send a GET again on a broken connection.
	err := finish(client.Post(url, "text/plain", nil))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.result.Sent++; err == nil {
		return
	}
	failure := fmt.Sprintf("%s to %s: %v", clock(began), clock(time.Now()), err)
	appendLog("failures", failure+"\n")
	if l.result.Failed++; l.result.Failed == 1 {
		l.result.FirstFailure = failure
	}
}

func get(url string) error { return finish(http.Get(url)) }

func finish(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s answered %s", response.Request.URL, response.Status)
}

func (l *load) tally() trial.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.result
}

// await waits until so many more requests have ended.
func (l *load) await(ctx context.Context, more int) error {
	want := l.tally().Sent + more
	return check.Poll(ctx, "requests", func() error {
		if sent := l.tally().Sent; sent < want {
			return fmt.Errorf("%d of %d have ended", sent, want)
		}
		return nil
	})
}

// stop lets open requests finish.
func (l *load) stop() trial.Result {
	l.cancel()
	l.open.Wait()
	return l.tally()
}
