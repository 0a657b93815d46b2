package engine

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// Chance says what the template functions with varying results return.
type Chance struct {
	// Sample is 0 for real results. 1 and 2 give results that depend only on the
	// arguments, and that differ from each other only for secrets.
	Sample int
	// Certificates is that of the real render. It goes into every sample
	// certificate, because one cannot be made again without its authority.
	Certificates string
	// Pins fixes some of the passwords that are drawn, by their place in the order.
	Pins map[int]string
}

// dice provides those functions for one render.
type dice struct {
	Chance
	used         bool
	certificates map[string]bool
	drawn        []string
	// revision is that of the release, and now its time. Both are zero if no revisions are counted.
	revision int
	now      time.Time
}

// sampleInterval changes every part of a date from one revision to the next.
const sampleInterval = (400*24+1)*time.Hour + time.Minute + time.Second

func (d *dice) sampleTime() time.Time {
	return time.Unix(int64(max(d.revision-1, 0))*int64(sampleInterval.Seconds()), 0).UTC()
}

type sampleCertificate struct{ Cert, Key string }

func (d *dice) samples() template.FuncMap {
	letter, digit := string(rune('a'+d.Sample)), fmt.Sprint(d.Sample)
	letters := func(n int) string { return strings.Repeat(letter, max(n, 0)) }
	hash := func(args ...any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, args...))) }
	functions := template.FuncMap{
		"randAlphaNum": letters, "randAlpha": letters, "randAscii": letters,
		"randNumeric":   func(n int) string { return strings.Repeat(digit, max(n, 0)) },
		"randBytes":     func(n int) string { return base64.StdEncoding.EncodeToString([]byte(letters(n))) },
		"randInt":       func(_, limit int) int { return limit + d.Sample - 1 },
		"shuffle":       func(text string) string { return letters(len(text)) },
		"uuidv4":        func() string { return strings.ReplaceAll("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "x", letter) },
		"genPrivateKey": func(string) string { return letters(64) },

		"bcrypt": hash, "htpasswd": hash, "encryptAES": hash,
		"now": d.sampleTime,
	}
	for _, name := range []string{"genCA", "genSelfSignedCert", "genSignedCert"} {
		certificate := func(...any) sampleCertificate {
			return sampleCertificate{Cert: hash("certificate", d.Certificates), Key: hash("key", d.Certificates)}
		}
		functions[name], functions[name+"WithKey"] = certificate, certificate
	}
	return functions
}

func (d *dice) functions() template.FuncMap {
	d.certificates = map[string]bool{}
	functions, genuine := d.samples(), sprig.TxtFuncMap()
	if d.now.Unix() > 0 {
		genuine["now"] = func() time.Time { return d.now }
	}
	for name := range functions {
		if d.Sample == 0 {
			functions[name] = d.watched(name, reflect.ValueOf(genuine[name]))
		}
	}
	for _, name := range []string{"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "uuidv4", "genPrivateKey"} {
		functions[name] = d.pinned(reflect.ValueOf(functions[name]))
	}
	// Sprig returns these in random order. Any order is valid, so it can be a fixed one.
	functions["keys"] = func(dicts ...map[string]any) []string {
		keys := []string{}
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	}
	functions["values"] = func(dict map[string]any) []any {
		values := []any{}
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	}
	return functions
}

func (d *dice) pinned(function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		results := function.Call(args)
		if pin, ok := d.Pins[len(d.drawn)]; ok {
			results[0] = reflect.ValueOf(pin)
		}
		d.drawn = append(d.drawn, results[0].String())
		return results
	}).Interface()
}

func (d *dice) watched(name string, function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		if d.used = true; strings.Contains(name, "Cert") || strings.Contains(name, "CA") {
			// What follows the number of days is an authority or a key, which varies.
			days := slices.IndexFunc(args, func(arg reflect.Value) bool { return arg.Kind() == reflect.Int })
			description := name
			for _, arg := range args[:days+1] {
				description += fmt.Sprintf(" %v", arg)
			}
			d.certificates[description] = true
		}
		if function.Type().IsVariadic() {
			return function.CallSlice(args)
		}
		return function.Call(args)
	}).Interface()
}

func (d *dice) describeCertificates() string {
	return fmt.Sprint(slices.Sorted(maps.Keys(d.certificates)))
}
