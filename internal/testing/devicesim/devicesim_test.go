package devicesim_test

import (
	"testing"

	"github.com/tfx/tfx/device/devicetest"
	"github.com/tfx/tfx/internal/testing/devicesim"
)

func TestConformance(t *testing.T) { devicetest.TestBackend(t, devicesim.New("sim:0", 1<<28)) }
