package wait

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/lbreg/lbreg/internal/cli/wait/judge"
	"github.com/lbreg/lbreg/internal/server/election"
)

// whileRunning qualifies verdicts that rest on what lbreg wrote. While lbreg is not
// running its status is out of date, so the wait goes on and says why. That a node is
// clean or an object is deleted stays true without lbreg, and still ends the wait.
func (w *wait) whileRunning(ctx context.Context, verdictOn verdictFunc) verdictFunc {
	w.recheck = recheckInterval
	observer := &election.Observer{Client: w.kube}
	var known *election.Outage
	var message string
	var forbidden bool
	return func(views [][]*unstructured.Unstructured) (judge.Verdict, error) {
		v, err := verdictOn(views)
		if err != nil || forbidden || v.State == judge.Clean || v.State == judge.Deleted {
			return v, err
		}
		ctx, cancel := context.WithTimeout(ctx, minLookupTime)
		defer cancel()
		outage, err := observer.Look(ctx)
		switch {
		case apierrors.IsForbidden(err):
			forbidden = true
			w.Feed(warning(w.target, "%v", err))
			return v, nil
		case err != nil:
			return judge.Verdict{State: judge.Waiting, Message: err.Error()}, nil
		case outage == nil:
			return v, nil
		}
		// The age is given once, or each second would count as a change of state.
		if known == nil || known.Component != outage.Component || !known.Since.Equal(outage.Since) {
			known, message = outage, outage.Describe(time.Now())
		}
		return judge.Verdict{State: judge.Waiting, Message: message + ". Last known: " + v.Message}, nil
	}
}
