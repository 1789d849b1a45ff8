package traffic

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"
)

// The shape of the load. There are enough long requests to keep one open on every node.
const (
	shortClients = 6
	shortPace    = 10 * time.Millisecond
	longClients  = 40
	// maxLoadTime ends a load that nobody stops.
	maxLoadTime = 10 * time.Minute
)

// Tally is what a load has seen.
type Tally struct {
	Short, Long, Failed int
	// FirstFailure says what went wrong.
	FirstFailure error
	// Served counts answers by node.
	Served map[string]int
}

// Total counts every request.
func (t Tally) Total() int { return t.Short + t.Long + t.Failed }

func (t Tally) String() string {
	return fmt.Sprintf("%d failed of %d requests (%d of them long)", t.Failed, t.Total(), t.Long)
}

// Load is a steady stream of short and long requests. None is ever retried.
type Load struct {
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// StartLoad sends requests to the URL until [Load.Stop].
func StartLoad(ctx context.Context, url string) *Load {
	ctx, stop := context.WithTimeout(ctx, maxLoadTime)
	l := &Load{stop: stop, tally: Tally{Served: map[string]int{}}}
	for range shortClients {
		l.clients.Go(func() { l.send(ctx, url+"/short", &l.tally.Short) })
	}
	for range longClients {
		l.clients.Go(func() { l.send(ctx, url+"/long", &l.tally.Long) })
	}
	return l
}

func (l *Load) send(ctx context.Context, url string, succeeded *int) {
	client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	defer client.CloseIdleConnections()
	pace := time.NewTicker(shortPace)
	defer pace.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-pace.C:
		}
		node, err := post(client, url)
		l.mu.Lock()
		if err == nil {
			*succeeded++
			l.tally.Served[node]++
		} else if l.tally.Failed++; l.tally.FirstFailure == nil {
			l.tally.FirstFailure = err
		}
		l.mu.Unlock()
	}
}

// post is no GET, which Go's client would quietly send again on a broken connection.
func post(client *http.Client, url string) (node string, err error) {
	response, err := client.Post(url, "text/plain", nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return string(body), err
}

// Tally returns the counts so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	tally.Served = maps.Clone(tally.Served)
	return tally
}

// Stop lets open requests finish, and returns the final counts.
func (l *Load) Stop() Tally {
	l.stop()
	l.clients.Wait()
	return l.Tally()
}
