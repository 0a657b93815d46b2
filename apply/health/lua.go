package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Script judges kinds by a program in Lua. That has the object as obj, and returns a table with a status and a message.
type Script struct {
	// Group and Kind may have "*" in them.
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Lua   string `json:"lua"`
}

func (s Script) scope() Check { return Check{APIVersion: s.Group + "/*", Kind: s.Kind} }

// IsFor reports whether the script judges a kind.
func (s Script) IsFor(kind schema.GroupKind) bool { return s.scope().matches(kind) }

// These are all that a script can call. None reads a file, loads code or starts a program.
var (
	luaLibraries = map[string]lua.LGFunction{
		lua.BaseLibName: lua.OpenBase, lua.TabLibName: lua.OpenTable, lua.StringLibName: lua.OpenString, lua.MathLibName: lua.OpenMath, lua.OsLibName: lua.OpenOs,
	}
	luaGlobals = []string{
		"_G", "_VERSION", "assert", "error", "getmetatable", "ipairs", "next", "pairs", "pcall", "rawequal", "rawget", "rawset", "select", "setmetatable",
		"tonumber", "tostring", "type", "unpack", "xpcall", "table", "string", "math", "os",
	}
	luaOfOS = []string{"date", "difftime", "time"}
)

func newLua() *lua.LState {
	l := lua.NewState(lua.Options{SkipOpenLibs: true})
	for name, open := range luaLibraries {
		l.Push(l.NewFunction(open))
		l.Push(lua.LString(name))
		l.Call(1, 0)
	}
	system, _ := l.GetGlobal(lua.OsLibName).(*lua.LTable)
	keepOnly(system, luaOfOS)
	keepOnly(l.G.Global, luaGlobals)
	l.SetGlobal("print", l.NewFunction(func(*lua.LState) int { return 0 }))
	// Scripts ask for os by name.
	l.SetGlobal("require", l.NewFunction(func(l *lua.LState) int {
		l.Push(l.GetGlobal(l.CheckString(1)))
		return 1
	}))
	return l
}

func keepOnly(table *lua.LTable, names []string) {
	var others []lua.LValue
	table.ForEach(func(key, _ lua.LValue) {
		if !slices.Contains(names, key.String()) {
			others = append(others, key)
		}
	})
	for _, key := range others {
		table.RawSet(key, lua.LNil)
	}
}

// runScript is for a worker, which bounds its time and memory. Each run starts afresh, so that none can leave anything for the next.
func runScript(script string, live *unstructured.Unstructured) Verdict {
	l := newLua()
	defer l.Close()
	l.SetGlobal("obj", asLua(l, live.Object))
	if err := l.DoString(script); err != nil {
		problem, _, _ := strings.Cut(err.Error(), "\n")
		return unknown("its health script fails: " + strings.TrimPrefix(problem, "<string>"))
	}
	result, isTable := l.Get(-1).(*lua.LTable)
	if !isTable && l.Get(-1) != lua.LNil {
		return unknown("its health script returns no table")
	}
	if !isTable {
		return healthy
	}
	status, message := result.RawGetString("status"), lua.LVAsString(result.RawGetString("message"))
	if first, _ := result.Next(lua.LNil); first == lua.LNil {
		return healthy // With nothing to say, a script means that the object has no health.
	}
	reason := cmp.Or(message, "its health script says that it is "+status.String())
	switch lua.LVAsString(status) {
	case "Healthy":
		return healthy
	case "Progressing", "Missing":
		return progressing(reason)
	case "Suspended":
		return paused(reason)
	case "Degraded":
		return degraded(reason)
	case "Unknown":
		return unknown(reason)
	default:
		return unknown("its health script returns no valid status")
	}
}

func asLua(l *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		list := l.CreateTable(len(value), 0)
		for _, item := range value {
			list.Append(asLua(l, item))
		}
		return list
	case map[string]any:
		// In order, so that a script which walks a table says the same each time.
		table := l.CreateTable(0, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(key, asLua(l, value[key]))
		}
		return table
	default:
		return lua.LNil
	}
}
