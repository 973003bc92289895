package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/tensor"
)

// Assignment is a value for each label.
type Assignment struct {
	Labels []string
	Values []int
}

// String returns a line such as "assignment: i=0 j=2".
func (a *Assignment) String() string {
	var line strings.Builder
	line.WriteString("assignment:")
	for i, label := range a.Labels {
		fmt.Fprintf(&line, " %s=%d", Printable(label), a.Values[i])
	}
	return line.String()
}

// Tensor returns the values as a vector of int64.
func (a *Assignment) Tensor() (*tensor.Tensor, error) {
	return tensor.FromColMajor(lists.Map(a.Values, func(v int) int64 { return int64(v) }), len(a.Values))
}

func (s sticky) assignment(a *Assignment) {
	s.printf(`{"labels":`)
	s.list(len(a.Labels), func(i int) {
		text, _ := json.Marshal(a.Labels[i]) // a string always has a form
		s.printf("%s", text)
	})
	s.printf(`,"values":`)
	s.list(len(a.Values), func(i int) { s.printf("%d", a.Values[i]) })
	s.printf("}")
}
