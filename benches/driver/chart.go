package main

import (
	"fmt"
	"math"
	"strings"
)

// chart draws the wait at each percentile, over all rounds. Both axes are
// logarithmic: the libraries differ most in the tail.
func chart(libraries []library, outcomes map[string]outcome) string {
	const (
		left, right, top, bottom = 70.0, 590.0, 50.0, 370.0
		nines                    = 3
		shortest, decades        = 0.1, 5
	)
	x := func(tail float64) float64 { return left + (right-left)*tail/nines }
	y := func(wait float64) float64 {
		return bottom - (bottom-top)*min(max(math.Log10(wait/shortest), 0), decades)/decades
	}
	var svg strings.Builder
	draw := func(format string, values ...any) { fmt.Fprintf(&svg, format+"\n", values...) }
	label := func(x, y float64, anchor, text string) {
		draw(`<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`, x, y, anchor, text)
	}

	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="820" height="425" viewBox="0 0 820 425" font-family="sans-serif" font-size="13" fill="#222">`)
	draw(`<rect width="820" height="425" fill="#fff"/>`)
	draw(`<text x="%.0f" y="28" font-size="16">Wait for one lock among 16 processes (lower is better)</text>`, left)
	for _, wait := range []float64{0.1, 1, 10, 100, 1000, 10000} {
		draw(`<path d="M%.0f %.0fH%.0f" stroke="#ddd"/>`, left, y(wait), right)
		text := fmt.Sprint(wait, " ms")
		if wait >= 1000 {
			text = fmt.Sprint(wait/1000, " s")
		}
		label(left-8, y(wait)+4, "end", text)
	}
	for _, percentile := range []float64{0, 50, 90, 99, 99.9} {
		at := x(-math.Log10(1 - percentile/100))
		draw(`<path d="M%.0f %.0fV%.0f" stroke="#ddd"/>`, at, top, bottom)
		label(at, bottom+18, "middle", fmt.Sprint(percentile, "%"))
	}
	label((left+right)/2, bottom+42, "middle", "Share of acquisitions that waited no longer")

	for i, l := range libraries {
		var waits sample
		for _, r := range outcomes[l.label] {
			waits = append(waits, r.waits...)
		}
		var points []string
		for step := range 50*nines + 1 {
			tail := float64(step) / 50
			points = append(points, fmt.Sprintf("%.1f,%.1f", x(tail), y(waits.quantile(1-math.Pow(10, -tail)))))
		}
		pen := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="1.8"`, l.colour)
		if i == 0 {
			pen = strings.Replace(pen, "1.8", "3.5", 1)
		} else if l.tuned {
			pen += ` stroke-dasharray="5 4"`
		}
		row := top + 8 + 24*float64(i)
		draw(`<polyline points="%s" %s/>`, strings.Join(points, " "), pen)
		draw(`<path d="M%.0f %.0fh24" %s/>`, right+20, row, pen)
		label(right+52, row+4, "start", l.label)
	}
	draw(`</svg>`)
	return svg.String()
}
