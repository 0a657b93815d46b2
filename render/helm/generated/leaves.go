package generated

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// document is an object with its scalars by path.
type document struct {
	root   map[string]any
	leaves map[string]leaf
}

type leaf struct {
	value any
	text  string
	set   func(any)
}

// flatten gives a Secret's values decoded and under data, however they are written.
func flatten(manifest json.RawMessage) document {
	d := document{leaves: map[string]leaf{}}
	decoder := json.NewDecoder(bytes.NewReader(manifest))
	decoder.UseNumber()
	_ = decoder.Decode(&d.root) // An absent object has no leaves.
	d.add("", d.root, nil)
	return d
}

func (d document) add(path string, value any, set func(any)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, item := range value {
			d.add(strings.TrimPrefix(path+"."+key, "."), item, func(v any) { value[key] = v })
		}
	case []any:
		for i, item := range value {
			d.add(path+"["+itemKey(item, i)+"]", item, func(v any) { value[i] = v })
		}
	default:
		d.addLeaf(path, leaf{value: value, text: fmt.Sprint(value), set: set})
	}
}

// itemKey prefers a name, since others add to live lists and charts reorder them.
func itemKey(item any, i int) string {
	fields, _ := item.(map[string]any)
	if name, ok := fields["name"].(string); ok {
		return name
	}
	return strconv.Itoa(i)
}

func (d document) addLeaf(path string, l leaf) {
	if d.root["kind"] == "Secret" {
		if key, ok := strings.CutPrefix(path, "stringData."); ok {
			path = "data." + key
		} else if plain, err := base64.StdEncoding.DecodeString(l.text); err == nil && strings.HasPrefix(path, "data.") {
			set := l.set
			l = leaf{value: string(plain), text: string(plain), set: func(v any) { set(base64.StdEncoding.EncodeToString(fmt.Append(nil, v))) }}
		}
	}
	d.leaves[path] = l
}
