package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// saveOnRequest starts a job that saves only when asked, and asks a few times. It must then
// end well, and each of the checkpoints must be one from which to go on.
func (w workload) saveOnRequest(launcher []string, process func(*exec.Cmd) int, flags ...string) {
	flags = append(flags, "--threads", "1", "--kernels", "portable", "--optimize", "greedy", "--checkpoint", "run.tfx", "--checkpoint-every", "1h")
	cmd := w.command(launcher, append(flags, "-o", "want.npz")...)
	output := w.startUntilSaved(cmd, 1)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	first := w.read("run.tfx")
	saved := first
	for pid := process(cmd); bytes.Equal(saved, first); saved = w.read("run.tfx") {
		select {
		case err := <-ended:
			w.Fatalf("it ended with %v, and had not saved: %s", err, output)
		case <-time.After(10 * time.Millisecond):
			must(0, unix.Kill(pid, unix.SIGUSR1))
		}
	}
	if err := <-ended; err != nil || bytes.Equal(saved, w.read("run.tfx")) {
		w.Fatalf("it did not save in mid-run and go on: %v: %s", err, output)
	}
	must(0, os.WriteFile(w.path("run.tfx"), saved, 0o600))
	if out := w.run(launcher, append(flags, "-o", "got.npz")...); !resuming.MatchString(out) || !bytes.Equal(w.read("got.npz"), w.read("want.npz")) {
		w.Errorf("from the checkpoint, the result has other bits: %s", out)
	}
}

func itself(cmd *exec.Cmd) int { return cmd.Process.Pid }

func TestSIGUSR1Saves(t *testing.T) {
	if testing.Short() {
		t.Skip("the job must outlast a save")
	}
	newWorkload(t, 40).saveOnRequest(nil, itself)
}

func TestMPISavesOnSIGUSR1(t *testing.T) {
	two := launcher(t, 2)
	w := newWorkload(t, 48)
	w.saveOnRequest(two, func(*exec.Cmd) int { return w.ranks()["1"] }, "--mpi")
}

// A launcher that takes a rank's end for a crash kills the rest, and forgets their status.
func TestMPIFailsEveryTime(t *testing.T) {
	two, w := launcher(t, 2), newWorkload(t, 2)
	for flags, code := range map[string]int{"--max-memory 1B": exitFailure, "--bogus": exitUsage} {
		for range 5 {
			cmd := w.command(two, append(strings.Fields(flags), "--mpi", "--threads", "1")...)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || strings.Count(string(out), "tfx: ") != 1 {
				t.Fatalf("%s gave %v, want %d and one message:\n%s", flags, cmd.ProcessState, code, out)
			}
		}
	}
}

func TestMPITellsOfIdleCores(t *testing.T) {
	one, w := launcher(t, 1), newWorkload(t, 2)
	var own unix.CPUSet
	must(0, unix.SchedGetaffinity(0, &own))
	var cpus []string
	for cpu := 0; len(cpus) < own.Count(); cpu++ {
		if own.IsSet(cpu) {
			cpus = append(cpus, fmt.Sprint(cpu))
		}
	}
	siblings, _ := os.ReadFile("/sys/devices/system/cpu/cpu" + cpus[0] + "/topology/thread_siblings_list")
	if runtime.GOMAXPROCS(0) < 2 || runtime.GOMAXPROCS(0) < 4 && bytes.ContainsAny(siblings, ",-") {
		t.Skip("needs two cores")
	}
	t.Setenv("I_MPI_PIN", "off") // or Intel's library would bind the rank anew
	bound := slices.Concat(one, []string{"taskset", "-c", cpus[0]})
	const message = "bound to 1 of its"
	if out := w.run(bound, "--mpi"); strings.Count(out, message) != 1 {
		t.Errorf("a rank on one core gave %s", out)
	}
	if out := w.run(bound, "--mpi", "--threads", "1") + w.run(append(one, "--bind-to", "none"), "--mpi"); strings.Contains(out, "bound to") {
		t.Errorf("ranks that use what they were meant to gave %s", out)
	}
}

// twoHosts runs its arguments on 10.0.0.1, which it joins by a virtual cable to 10.0.0.2.
// Each is a namespace with no other network, and ends with the script.
const twoHosts = `set -e
unshare --net --uts --mount sh -c 'hostname far; mount -t sysfs none /sys; ip link set lo up; exec sleep infinity' &
export FAR=$!
until [ "$(cat /proc/$FAR/comm)" = sleep ]; do sleep 0.01; done
hostname near
mount -t sysfs none /sys # where UCX looks for interfaces
ip link set lo up
ip link add name wire type veth peer name wire netns $FAR
ip address add 10.0.0.1/24 dev wire
ip link set wire up
nsenter --target $FAR --net sh -c 'ip address add 10.0.0.2/24 dev wire; ip link set wire up'
until grep -q up /sys/class/net/wire/operstate && grep -q up /proc/$FAR/root/sys/class/net/wire/operstate; do sleep 0.01; done
"$@"`

// remoteShell stands in for ssh.
const remoteShell = `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
[ "$1" = 10.0.0.2 ] && enter="nsenter --target $FAR --net --uts --mount"
shift
exec $enter sh -c "$*"
`

func TestMPIResumesOverTCP(t *testing.T) {
	two, isolated := launcher(t, 2), []string{"unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"}
	if out, err := exec.Command(isolated[0], append(isolated[1:], "ip", "link", "add", "type", "veth")...).CombinedOutput(); err != nil {
		t.Skipf("cannot make a network namespace: %v: %s", err, out)
	}
	w := newWorkload(t, 64)
	must(0, os.WriteFile(w.path("ssh"), []byte(remoteShell), 0o700))
	// Open MPI 5 would oversubscribe the first host.
	apart := slices.DeleteFunc(slices.Clone(two), func(word string) bool { return word == "--oversubscribe" })
	hosts := slices.Concat([]string{"timeout", "--kill-after", "1", "150"}, isolated, []string{"env"})
	for value, names := range map[string]string{
		w.path("ssh"): "OMPI_MCA_plm_rsh_agent PRTE_MCA_plm_ssh_agent HYDRA_LAUNCHER_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC",
		"wire":        "OMPI_MCA_btl_tcp_if_include OMPI_MCA_oob_tcp_if_include PRTE_MCA_prte_if_include HYDRA_IFACE I_MPI_HYDRA_IFACE UCX_NET_DEVICES FI_TCP_IFACE",
		"1":           "I_MPI_PERHOST",
		"tcp":         "FI_PROVIDER",
		"tcp,self":    "UCX_TLS",
	} {
		for name := range strings.FieldsSeq(names) {
			hosts = append(hosts, name+"="+value)
		}
	}
	hosts = slices.Concat(hosts, []string{"sh", "-c", twoHosts, "sh"}, apart, []string{"-host", "10.0.0.1:1,10.0.0.2:1"})

	flags := []string{"--mpi", "--threads", "1", "--optimize", "greedy", "--scaled"}
	w.run(two, append(flags, "-o", "want.npz")...)
	flags = append(flags, "-o", "got.npz", "--checkpoint", "run.tfx", "--checkpoint-every", "10ms")
	// Both hosts show their failures here, before anything waits for a checkpoint.
	w.run(hosts, "--mpi", "--explain")
	cmd := w.command(hosts, flags...)
	output := w.startUntilSaved(cmd, 3)
	ranks := w.ranks()
	network := func(rank string) string { return must(os.Readlink(fmt.Sprintf("/proc/%d/ns/net", ranks[rank]))) }
	if network("0") == network("1") {
		t.Error("the ranks are on one host")
	}
	must(0, unix.Kill(ranks["1"], unix.SIGKILL))
	if err := cmd.Wait(); err == nil {
		t.Fatalf("the job outlived a rank: %s", output)
	}
	if out := w.run(hosts, flags...); !resuming.MatchString(out) || !bytes.Equal(w.read("got.npz"), w.read("want.npz")) {
		t.Errorf("the result has other bits than on one host: %s", out)
	}
}
