package main

import (
	"fmt"
	"slices"
	"time"
)

// plot draws the series side by side as SVG, each from zero.
func plot(all []*series, duration time.Duration) []byte {
	const panel, left, top, width, height = 300, 60, 34, 225, 130
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="#fff"/>
`, panel*len(all), top+height+30)
	for i, s := range all {
		peak := slices.Max(s.values)
		y := func(value float64) float64 { return height * (1 - value/(1.1*peak)) }
		svg = fmt.Appendf(svg, `<g transform="translate(%d %d)">
<text y="-12" font-weight="bold">%s</text>
<path d="M0 0V%[4]dH%[5]d" fill="none" stroke="#888"/>
<text x="-6" y="%[4]d" text-anchor="end">0</text><text x="-6" y="%.0[6]f" text-anchor="end">%[7]s</text>
<text y="%[8]d">0</text><text x="%[5]d" y="%[8]d" text-anchor="end">%.0[9]f min</text>
<polyline fill="none" stroke="#1565c0" stroke-width="1.5" points="`,
			i*panel+left, top, s.name, height, width, y(peak)+4, s.unit(peak), height+16, duration.Minutes())
		for j, value := range s.values {
			svg = fmt.Appendf(svg, "%.1f,%.1f ", width*float64(j)/float64(len(s.values)-1), y(value))
		}
		svg = append(svg, "\"/>\n</g>\n"...)
	}
	return append(svg, "</svg>\n"...)
}
