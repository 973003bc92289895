package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/tfx/tfx/graph/engine"
)

// BenchmarkSoak makes a million runs, nearly all on shapes that no cache holds. It reports
// the live heap and the goroutines after each quarter, and then what ten idle seconds cost.
func BenchmarkSoak(b *testing.B) {
	for b.Loop() {
		e, rng := engine.New(engine.Options{}), rand.New(rand.NewPCG(1, 2))
		changing, fixed := changingShapes(b.Context(), e), fixedShapes(b.Context(), e)
		for quarter := 1; quarter <= 4; quarter++ {
			for i := range int(*scale * 250_000) {
				s := changing[i%len(changing)]
				if i%100 == 0 {
					s = fixed[i/100%len(fixed)]
				}
				if err := s.check(randomRequest(rng, 48)); err != nil {
					b.Fatal(err)
				}
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), fmt.Sprint("heap-MiB@", quarter))
			b.ReportMetric(float64(runtime.NumGoroutine()), fmt.Sprint("goroutines@", quarter))
		}
		b.ReportMetric(residentMiB(b, "VmRSS"), "resident-MiB")
		// Buffers kept for reuse are freed first, and Go returns their pages.
		time.Sleep(10 * time.Second)
		b.ReportMetric(processorTime(func() { time.Sleep(10 * time.Second) }).Seconds()*1e3, "idle-ms")
		runtime.KeepAlive(changing)
	}
}
