package doctor

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (d *doctor) checkHistory(ctx context.Context, r *report) {
	if d.install == nil {
		r.unknown("NATS", d.missing)
		return
	}
	c, err := d.OpenHistory(d.install)
	if err != nil {
		err = oneLineError{err}
	}
	switch {
	case apierrors.IsForbidden(err):
		r.unknown("NATS", err)
		return
	case err != nil && !d.inPods():
		r.unknown("NATS", err).fix("run lbreg doctor where lbreg runs")
		return
	case err != nil:
		r.fail("%v", err).
			fix("repair the pods that run NATS; if they are ready, see whether kubectl port-forward works")
		return
	}
	defer c.Close()
	switch letters, err := c.DeadLetters(ctx); {
	case err != nil:
		r.fail("%s cannot show the history: %v", c.Server, err).fix("read %s", d.logs())
	case len(letters) > 0:
		r.warn("there are dead letters, %d in all", len(letters)).
			fix("see lbreg deadletters list; once the cause is gone, run: lbreg deadletters redrive --all")
	default:
		r.ok("it can be read through %s, and has no dead letters", c.Server)
	}
}

// oneLineError is an error whose lines are joined.
type oneLineError struct{ error }

func (e oneLineError) Error() string { return strings.ReplaceAll(e.error.Error(), "\n", "; ") }
func (e oneLineError) Unwrap() error { return e.error }
