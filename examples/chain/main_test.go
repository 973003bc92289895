package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func runJob(t *testing.T, text string) (r result, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(t.Context(), path, &out); err != nil {
		return r, err
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	return r, json.Unmarshal([]byte(lines[len(lines)-1]), &r)
}

const hopping = `"site":"fermion","n":2,"conserve":true,"start":["full","empty"],"bond":4,"step":0.25,"measure":[["N",0]],
	"terms":[[[0,1],"Cdag",0,"C",1],[[0,-1],"Cdag",1,"C",0]]`

func TestTwoSites(t *testing.T) {
	hubbard, err := os.ReadFile("hubbard.json")
	if err != nil {
		t.Fatal(err)
	}
	z := 2 + 2*math.Cosh(1)
	for text, want := range map[string][]float64{
		string(hubbard): {-1, 0, 0.1},
		`{"task":"evolve","time":0.6,` + hopping + "}": {math.Pow(math.Cos(0.6), 2)},
		`{"task":"thermal","beta":1,` + hopping + "}":  {-2 * math.Sinh(1) / z, 0.5, math.Log(z)},
	} {
		r, err := runJob(t, text)
		if got := slices.Concat(r.Energies, r.Measured, r.LogZ); err != nil || !slices.EqualFunc(got, want, func(x, y float64) bool { return math.Abs(x-y) < 1e-6 }) {
			t.Errorf("%s gave %v and the error %v, want %v", text, got, err, want)
		}
	}
}

func TestBadJobs(t *testing.T) {
	for change, want := range map[string]string{
		`"task":"cool"`: `the task is "cool"`, `"site":"qubit"`: `the site is "qubit"`, `"step":0`: "must be positive",
		`"terms":[["N",0]]`: "does not start with a number", `"terms":[[1,"N"]]`: "followed by a site", `"measure":[["M",0]]`: `no operator "M"`,
	} {
		if _, err := runJob(t, `{"task":"evolve",`+hopping+","+change+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave the error %v, want one with %q", change, err, want)
		}
	}
}
