package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// unit says how a figure is printed.
type unit func(float64) string

func millis(seconds float64) string  { return fmt.Sprintf("%.1f ms", seconds*1000) }
func secs(seconds float64) string    { return fmt.Sprintf("%.2f s", seconds) }
func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/1e6) }
func mean(n float64) string          { return fmt.Sprintf("%.1f", n) }
func count(n float64) string         { return fmt.Sprintf("%.0f", n) }

// row is one line of the table. A baseline, floor or target of 0 is none.
type row struct {
	work                           string
	unit                           unit
	lbreg, baseline, floor, target float64
	// zeroIsTarget means that the target is 0, and not absent.
	zeroIsTarget bool
}

func (r row) print() {
	versus := func(other float64) string {
		if other == 0 {
			return ""
		}
		return fmt.Sprintf("%s (%.2f×)", r.unit(other), r.lbreg/other)
	}
	target := ""
	if r.target > 0 || r.zeroIsTarget {
		if target = r.unit(r.target) + ", met"; r.lbreg > r.target {
			target = r.unit(r.target) + ", **missed**"
		}
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", r.work, r.unit(r.lbreg), versus(r.baseline), versus(r.floor), target)
}

// note is a line that is not one figure.
func note(work, format string, args ...any) {
	fmt.Printf("| %s | %s | | | |\n", work, fmt.Sprintf(format, args...))
}

// quantile returns seconds, by the nearest rank.
func quantile(samples []time.Duration, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1].Seconds()
}
