// Package cgroups finds the Linux control groups whose limits bind the process.
package cgroups

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Group is a control group.
type Group struct {
	Dir     string // within the file system given to Find
	Version int    // 1 or 2
}

// Find returns the process's groups that may have a controller, such as "cpu" or
// "memory", and their visible ancestors. It finds none where root has no /proc.
func Find(root fs.FS, controller string) []Group {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	own := make(map[int]string)
	for line := range strings.SplitSeq(string(memberships), "\n") {
		switch f := strings.SplitN(line, ":", 3); {
		case len(f) < 3:
		case f[1] == "":
			own[2] = f[2]
		case lists(f[1], controller):
			own[1] = f[2]
		}
	}
	mounts, _ := fs.ReadFile(root, "proc/self/mountinfo")
	var groups []Group
	for line := range strings.Lines(string(mounts)) {
		version, subtree, mountPoint := parseMount(line, controller)
		name, ok := own[version]
		if !ok {
			continue
		}
		// A container may mount only a subtree. If the group's name lies
		// outside that, the mount's own limit is the best there is to go on.
		below, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(subtree, "/")+"/")
		if !ok {
			below = ""
		}
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			groups = append(groups, Group{path.Join(".", mountPoint, dir), version})
			if dir == "/" {
				break
			}
		}
	}
	return groups
}

// parseMount reads a line of mountinfo. The version is 0 unless the line mounts a
// hierarchy that may have the controller.
func parseMount(line, controller string) (version int, subtree, mountPoint string) {
	before, after, _ := strings.Cut(line, " - ")
	mount, system := strings.Fields(before), strings.Fields(after)
	switch {
	case len(mount) < 5 || len(system) < 3:
		return 0, "", ""
	case system[0] == "cgroup2":
		version = 2
	case system[0] == "cgroup" && lists(system[2], controller):
		version = 1
	}
	return version, unescape.Replace(mount[3]), unescape.Replace(mount[4])
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func lists(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }
