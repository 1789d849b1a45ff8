package ledger

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lbreg/lbreg/api/v1alpha1"
)

// MaxClockSkew is how far one replica's clock may be ahead of another's before its times are corrected.
const MaxClockSkew = time.Minute

// CorrectFutureTimes repairs a record that was written by a clock that was ahead. Without it, a drain or a
// retry dated tomorrow would wait until tomorrow. Each wait starts again from now, so none ends early.
func CorrectFutureTimes(record *v1alpha1.BalancerRecord, now time.Time) {
	// limit corrects times that can rightly be at most so far ahead.
	limit := func(ahead time.Duration, times ...*metav1.MicroTime) {
		for _, t := range times {
			if t != nil && t.Sub(now) > ahead+MaxClockSkew {
				t.Time = now.Add(ahead)
			}
		}
	}
	limitFailure := func(f *v1alpha1.Failure) {
		if f != nil {
			limit(0, &f.At, &f.NotBefore)
		}
	}
	limitFailure(record.Failure)
	for _, hook := range record.Hooks {
		limitFailure(hook.Failure)
	}
	if write := record.Write; write != nil {
		limit(0, &write.Started)
		limit(sendTime, &write.SendBy)
	}
	if last := record.LastWrite; last != nil {
		limit(0, &last.At)
	}
	for _, set := range record.Sets {
		for i := range set.Removed {
			limit(0, &set.Removed[i].At)
		}
		for i := range set.Flaps {
			limit(0, &set.Flaps[i].At)
		}
	}
	for _, b := range record.Backends() {
		limit(0, b.Since, b.DrainStart, b.Undrained)
		limit(sendTime+LateWriteTime, b.DoubtUntil)
		if b.Refusal != nil {
			limit(0, &b.Refusal.At)
		}
	}
}
