package residencytest_test

import (
	"testing"

	"github.com/tfx/tfx/internal/testing/devicesim"
	"github.com/tfx/tfx/internal/testing/residencytest"
)

func TestSimulatedDevice(t *testing.T) { residencytest.Run(t, devicesim.New("sim:0", 8<<20)) }
