package timing

import (
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/tfx/tfx/internal/testing/devicesim"
)

func TestParseNamesTheLineAtFault(t *testing.T) {
	const good = "{\"format_string\": \"α\", \"shapes\": [[2]], \"note\": 1}\r\n\r\n"
	if cases, err := Parse([]byte(good)); err != nil || len(cases) != 1 || *cases[0].Expr != "α" {
		t.Errorf("got %v, %v", cases, err)
	}
	for bad, want := range map[string]string{
		`{"format_string": "i", "shapes": [[null]]}`:                "null",
		`{"format_string": "i", "shapes": [[2]], "shapes": [[3]]}`:  "repeated",
		`{"format_string": "i", "shapes": [[2]], "dtpye": "int32"}`: `misspelling of "dtype"`,
		`{"format_string": "i",`:                                    "cut short",
	} {
		if _, err := Parse([]byte(good + bad)); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "line 3") {
			t.Errorf("%s: got %v, want %q on line 3", bad, err, want)
		}
	}
}

// sluggish is a device that takes a while to finish.
type sluggish struct {
	*devicesim.Device
	uploads int
}

const lag = 5 * time.Millisecond

func (s *sluggish) Synchronize() error {
	time.Sleep(lag)
	return s.Device.Synchronize()
}

func (s *sluggish) Upload(dst unsafe.Pointer, src []byte) error {
	s.uploads++
	return s.Device.Upload(dst, src)
}

func TestTimeWaitsForTheDevice(t *testing.T) {
	const capacity = 1 << 20
	for _, path := range [][][]int{nil, {{0, 1}}} {
		gpu := &sluggish{Device: devicesim.New("sim:0", capacity)}
		r, err := Case{Expr: new("ij,jk"), Shapes: [][]int{{2, 3}, {3, 4}}, Path: path}.Time(gpu)
		if available, _ := gpu.Available(); err != nil || r.Seconds < lag.Seconds() || gpu.uploads != 2 || available != capacity {
			t.Errorf("path %v: %v seconds, %d uploads, %d bytes lost, error %v", path, r.Seconds, gpu.uploads, capacity-available, err)
		}
	}
}
