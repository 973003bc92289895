//go:build linux && (amd64 || arm64) && !android && !nompi

package mpi

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// install makes a folder of programs and libraries, each of which is a shell.
func install(t *testing.T, files ...string) string {
	shell, err := os.ReadFile("/bin/sh")
	dir, errDir := filepath.EvalSymlinks(t.TempDir())
	for _, file := range files {
		path := filepath.Join(dir, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, shell, 0o700))
	}
	if err != nil || errDir != nil {
		t.Fatal(err, errDir)
	}
	return dir
}

func TestCandidates(t *testing.T) {
	if os.Getenv("TFX_LIST") != "" {
		fmt.Println(strings.Join(candidates(), "\n"))
		return
	}
	list := func(shell string, environment ...string) []string {
		// A script stands between the launcher and the rank.
		cmd := exec.Command(shell, "-c", `/bin/sh -c '"$0" -test.run ^TestCandidates$; exit' "$0"; exit`, os.Args[0])
		cmd.Env = append(environment, "TFX_LIST=1")
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(string(out), "\n")
	}
	mpich := install(t, "bin/hydra_pmi_proxy", "lib/libmpi.so.12")
	openMPI := install(t, "bin/mpirun", "bin/prterun", "lib64/libmpi.so.40")
	mvapich := install(t, "bin/mpirun", "lib/libmpi.so.0")
	intel := install(t, "lib/release/libmpi.so.12")
	cray := install(t, "lib/libmpi_gnu_123.so.12")
	for name, c := range map[string]struct {
		got  []string
		want []string // in this order
	}{
		"beside Hydra":     {list(mpich+"/bin/hydra_pmi_proxy", "PATH="+openMPI+"/bin"), []string{mpich + "/lib/libmpi.so.12", "libmpi.so.40", openMPI + "/lib64/libmpi.so.40"}},
		"beside Open MPI":  {list(openMPI + "/bin/prterun"), []string{openMPI + "/lib64/libmpi.so.40", "libmpi.so.40", "libmpi.so.12"}},
		"MVAPICH and srun": {list("/bin/sh", "PMI_RANK=0", "PATH="+mvapich+"/bin"), []string{"libmpi.so.0", mvapich + "/lib/libmpi.so.0", "libmpi.so.40"}},
		"Intel":            {list("/bin/sh", "PMI_RANK=0", "I_MPI_ROOT="+intel), []string{intel + "/lib/release/libmpi.so.12", "libmpi.so.40"}},
		"Cray":             {list("/bin/sh", "CRAY_MPICH_DIR="+cray), []string{"libmpi_cray.so.12", cray + "/lib/libmpi_gnu_123.so.12", "libmpi.so.40"}},
	} {
		if got := slices.DeleteFunc(slices.Clone(c.got), func(s string) bool { return !slices.Contains(c.want, s) }); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v among them", name, c.got, c.want)
		}
	}
}
