package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxShards is the most shards of a job. Slurm's arrays end at 4 million.
const maxShards = 1 << 22

// Merge adds up the shards of a job in their own order, or lists what is wrong.
func Merge(ctx context.Context, names []string) (*Result, error) {
	if len(names) == 0 {
		return nil, errors.New("einsum: there are no shards to merge")
	}
	var faults []string
	jobs, votes := map[string]*Header{}, map[string]int{}
	shards := make([]*shard, 0, len(names))
	var common string // the job that most of the files are from
	for _, name := range names {
		f, err := openFile(ctx, name)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			faults = append(faults, strings.TrimPrefix(err.Error(), ErrFile.Error()+": "))
			continue
		}
		f.Close()
		s := &shard{name, f.key(), f.Shard, f.shardIndex(), len(f.Workers) == 0}
		if shards = append(shards, s); jobs[s.job] == nil {
			jobs[s.job] = &f.Header
		}
		if votes[s.job]++; votes[s.job] > votes[common] {
			common = s.job
		}
	}
	var ordered []*shard
	if common != "" {
		ordered, faults = arrange(shards, jobs, common, faults)
	}
	if len(faults) > 0 {
		return nil, fmt.Errorf("%w:\n    %s", ErrFile, strings.Join(faults, "\n    "))
	}
	r := &Result{Header: *jobs[common], Sum: jobs[common].newSum()}
	r.Shard, r.Shards = 0, 0
	for _, s := range ordered {
		if err := s.addTo(ctx, r.Sum); err != nil {
			return nil, err
		}
	}
	return r, r.Sum.normalize()
}

// shard is what is kept of a header, as there may be thousands with a plan each.
type shard struct {
	name, job     string
	number, index int
	finished      bool
}

// key is the same for all shards of a job.
func (h *Header) key() string { return describe(h.Identity, h.Outputs, h.Shards) }

// arrange returns the shards of the common job in order, and adds to the faults.
func arrange(shards []*shard, jobs map[string]*Header, common string, faults []string) ([]*shard, []string) {
	h, found := jobs[common], map[int]*shard{}
	n := max(h.Shards, 1)
	for _, s := range shards {
		if other := jobs[s.job]; s.job != common {
			how := other.Identity.differs(&h.Identity)
			if how == "" {
				how = fmt.Sprintf("%d shards, not %d", max(other.Shards, 1), n)
			}
			faults = append(faults, fmt.Sprintf("%s is from another job, with %s", s.name, how))
			continue
		}
		if !s.finished {
			faults = append(faults, fmt.Sprintf("%s is the checkpoint of a run that has not finished", s.name))
		}
		if first := found[s.index]; first != nil && first.number != s.number {
			faults = append(faults, fmt.Sprintf("shard 0/%d is repeated as %d/%d, which is the same: %s and %s", n, n, n, first.name, s.name))
		} else if first != nil {
			faults = append(faults, fmt.Sprintf("shard %d/%d is repeated: %s and %s", s.number, n, first.name, s.name))
		}
		found[s.index] = s
	}
	var ordered []*shard
	var missing []string
	next := 1
	for _, index := range append(slices.Sorted(maps.Keys(found)), n) {
		if index == next+1 {
			missing = append(missing, fmt.Sprint(next))
		} else if index > next {
			missing = append(missing, fmt.Sprint(next, "-", index-1))
		}
		if next = index + 1; index < n {
			ordered = append(ordered, found[index])
		}
	}
	if len(missing) > 0 {
		faults = append(faults, fmt.Sprintf("missing, of %d shards: %s", n, strings.Join(missing, ",")))
	}
	if found[0] == nil {
		faults = append(faults, fmt.Sprintf("missing, of %d shards: 0, or %d if they are numbered from 1", n, n))
	}
	return ordered, faults
}

func (s *shard) addTo(ctx context.Context, sum *Sum) error {
	f, err := openFile(ctx, s.name)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.key() != s.job || f.Shard != s.number || len(f.Workers) > 0 {
		return refuse(s.name, errors.New("it changed during the merge"))
	}
	if err := sum.addFrom(f.rest, f.version); err != nil {
		return refuse(s.name, err)
	}
	return nil
}
