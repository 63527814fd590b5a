package report

import "fmt"

func (r reader) describeAddress(s step, node string) {
	prefix, held := code(fmt.Sprint(s.NewState.Inputs["prefix"])), code(fmt.Sprint(s.OldState.Outputs["ip"]))
	kept, keeps := s.NewState.Inputs["keep"].(string)
	switch {
	case s.Op == remove && s.OldState.RetainOnDelete:
		add(&r.assets, "The address %s of %s stays in NetBox, and is no longer managed", held, node)
	case s.Op == remove:
		add(&r.assets, "The address %s of %s is released in NetBox", held, node)
	case s.Op == update:
		add(&r.assets, "NetBox's record of %s, the address of %s, gets a new description", held, node)
	case keeps:
		add(&r.assets, "%s keeps its address %s, and NetBox records it in %s", node, code(kept), prefix)
	case s.Op == replace:
		add(&r.assets, "%s gives up its address %s for the next free one of %s in NetBox", node, held, prefix)
	default:
		add(&r.assets, "%s gets the next free address of %s in NetBox", node, prefix)
	}
}
