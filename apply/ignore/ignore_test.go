package ignore

import "testing"

func TestAnExpressionIsBoundedByWhatItExpandsTo(t *testing.T) {
	for pattern, isValid := range map[string]bool{`^v\d{1,3}(-rc\.[0-9a-f]{40})?$`: true, `(?:a?b?c?){1000}`: false, `((abcde){30}){30}`: false, `(`: false} {
		if err := CheckRegexp(pattern); (err == nil) != isValid {
			t.Errorf("%s gives %v", pattern, err)
		}
	}
}
