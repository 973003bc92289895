package hostmem

import (
	"math"
	"testing"
)

func TestCheck(t *testing.T) {
	for need, fits := range map[float64]bool{0: true, 8 << 20: true, 1 << 50: false, math.Inf(1): false} {
		if err := Check(need); (err == nil) != fits {
			t.Errorf("Check(%g) = %v", need, err)
		}
	}
}

func TestSamplesAddUpToTheNeeds(t *testing.T) {
	for _, need := range []float64{8, 4 << 10, 100 << 10, sampleBelow - 1} {
		var sum float64
		calls := int(2000 * sampleBelow / (need + overhead))
		for range calls {
			if drawn(need) {
				sum += sampleBelow
			}
		}
		// That is nine standard deviations.
		if ratio := sum / float64(calls) / (need + overhead); ratio < 0.8 || ratio > 1.2 {
			t.Errorf("needs of %v count for %.2f of their size", need, ratio)
		}
	}
}

func TestFormatBytes(t *testing.T) {
	for n, want := range map[float64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1 << 62: "4.0 EiB", 1e30: "1e+30 B"} {
		if got := FormatBytes(n); got != want {
			t.Errorf("FormatBytes(%g) = %s, want %s", n, got, want)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, need := range []float64{8, 1 << 10, 1 << 20, 30 << 20} {
		b.Run(FormatBytes(need), func(b *testing.B) {
			for b.Loop() {
				if err := Check(need); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
