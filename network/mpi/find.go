//go:build (linux || darwin) && (amd64 || arm64) && !android && !nompi

package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// candidates returns the libraries to try, in order: those installed with the launcher, and
// then for each kind, the launcher's first, those that the system finds and those of the
// mpirun on PATH.
func candidates() []string {
	if name := os.Getenv(libraryVariable); name != "" {
		return []string{name}
	}
	// MVAPICH 4 has libmpi.so.0. Cray names its library after a compiler, and at times its version.
	openMPI, mpich := []string{"libmpi.so.40"}, []string{"libmpi.so.12", "libmpich.so.12", "libmpi.so.0"}
	for _, compiler := range []string{"cray", "gnu", "intel", "nvidia", "amd", "aocc"} {
		mpich = append(mpich, "libmpi_"+compiler+".so.12", "libmpi_"+compiler+"_[0-9]*.so.12")
	}
	installations := []string{os.Getenv("CRAY_MPICH_DIR"), os.Getenv("MPICH_DIR"), os.Getenv("I_MPI_ROOT")}
	if mpirun, err := exec.LookPath("mpirun"); err == nil {
		installations = append(installations, installation(mpirun))
	}
	if runtime.GOOS == "darwin" {
		openMPI, mpich, installations = []string{"libmpi.40.dylib"}, []string{"libmpi.12.dylib"}, append(installations, "/opt/homebrew")
	}
	kinds := [][]string{openMPI, mpich}
	if os.Getenv("PMI_RANK")+os.Getenv("PMI_ID")+os.Getenv("CRAY_MPICH_DIR") != "" && os.Getenv("OMPI_COMM_WORLD_SIZE") == "" {
		slices.Reverse(kinds)
	}

	var found []string
	if program := launcher(); program != "" {
		found = installed(installation(program), slices.Concat(kinds...))
	}
	for _, names := range kinds {
		for _, name := range names {
			if !strings.Contains(name, "*") {
				found = append(found, name)
			}
		}
		for _, dir := range installations {
			found = append(found, installed(dir, names)...)
		}
	}
	return found
}

// installation returns the folder whose bin holds a program.
func installation(program string) string {
	if target, err := filepath.EvalSymlinks(program); err == nil {
		program = target
	}
	return filepath.Dir(filepath.Dir(program))
}

// installed returns the libraries of an installation whose names match the patterns.
func installed(dir string, patterns []string) (found []string) {
	if dir == "" {
		return nil
	}
	for _, pattern := range patterns {
		for _, lib := range []string{"lib", "lib64", "lib/release"} {
			files, _ := os.ReadDir(filepath.Join(dir, lib)) // or none
			for _, file := range files {
				if matches, _ := filepath.Match(pattern, file.Name()); matches {
					found = append(found, filepath.Join(dir, lib, file.Name()))
				}
			}
		}
	}
	return found
}

// launcher returns the file of the nearest ancestor that is an MPI's launcher or its
// daemon, if Linux shows one. A script may stand between that and this process.
func launcher() string {
	isLauncher, parent := regexp.MustCompile(`^(mpirun|mpiexec|mpispawn|hydra_|orte|prte)`), regexp.MustCompile(`(?m)^PPid:\s*(\d+)`)
	for pid := fmt.Sprint(os.Getppid()); ; {
		if program, _ := os.Readlink("/proc/" + pid + "/exe"); isLauncher.MatchString(filepath.Base(program)) {
			return program
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		match := parent.FindSubmatch(status)
		if match == nil {
			return ""
		}
		pid = string(match[1])
	}
}
