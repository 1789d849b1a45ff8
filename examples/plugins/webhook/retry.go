package main

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// maxPause keeps one wrong Retry-After header from stopping deliveries for days.
const maxPause = time.Hour

// pause is the time for which the webhook has asked for no requests.
type pause struct {
	mu    sync.Mutex
	until time.Time
}

// start obeys a Retry-After header, which is a number of seconds or a date.
func (p *pause) start(retryAfter string) {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		wait = time.Until(date)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until = time.Now().Add(max(min(wait, maxPause), time.Until(p.until)))
}

// left is not positive when there is no pause.
func (p *pause) left() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.until)
}
