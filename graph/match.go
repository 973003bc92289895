package graph

import (
	"slices"

	"github.com/tfx/tfx/dotgeneral"
)

// matchLabels returns the Config that pairs the axes of A and B that have the same
// label, given the distinct labels of each. A pair is a batch axis if its label is
// in keep, and is otherwise contracted. The result's axes have the labels returned.
func matchLabels(a, b, keep []int) (config dotgeneral.Config, result []int) {
	var batch []int
	for i, label := range a {
		switch j := slices.Index(b, label); {
		case j < 0:
			result = append(result, label)
		case slices.Contains(keep, label):
			config.BatchA, config.BatchB, batch = append(config.BatchA, i), append(config.BatchB, j), append(batch, label)
		default:
			config.ContractA, config.ContractB = append(config.ContractA, i), append(config.ContractB, j)
		}
	}
	for _, label := range b {
		if !slices.Contains(a, label) {
			result = append(result, label)
		}
	}
	return config, append(result, batch...)
}
