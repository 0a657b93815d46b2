package config

import "cmp"

// Rename gives some units other names, also where others refer to them.
func (c *Config) Rename(names map[string]string) {
	for i := range c.Units {
		u := &c.Units[i]
		for j, dependency := range u.DependsOn {
			u.DependsOn[j] = cmp.Or(names[dependency], dependency)
		}
		if name := names[u.Name]; name != "" {
			move(c.Blocked, u.Name, name)
			move(c.GatesAt, u.Name, name)
			move(c.Withheld, u.Name, name)
			*u = u.RunningAs(name)
		}
	}
}

// RunningAs returns a listed unit under another name. It renders the same.
func (u Unit) RunningAs(name string) Unit {
	if name != u.Name {
		u.Derived.ListedAs, u.Name = u.WrittenName(), name
	}
	return u
}

func move[T any](values map[string]T, from, to string) {
	if value, exists := values[from]; exists {
		values[to] = value
		delete(values, from)
	}
}
