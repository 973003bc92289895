// Package formats opens a network file of any format. Each format has a package below this one.
package formats

import (
	"path/filepath"
	"strings"

	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats/netjson"
)

// Load reads a .npz from [network.Network.Save], with its tensors, or any other file as
// [netjson.Read] does. The path "-" is standard input. The contraction is named after the file.
func Load(path string) (c network.Contraction, err error) {
	if strings.EqualFold(filepath.Ext(path), ".npz") {
		var saved *network.Network
		if saved, err = network.Load(path); err == nil {
			c, err = saved.Contraction()
		}
	} else {
		c, err = textfile.Load(path, netjson.Read)
	}
	c.Name = strings.TrimSuffix(filepath.Base(path), ".json")
	return c, err
}
