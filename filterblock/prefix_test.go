package filterblock

import "testing"

func TestPrefixOf(t *testing.T) {
	for _, c := range []struct {
		rule      PrefixRule
		key, want string // want is empty if there is no prefix
	}{
		{FixedPrefix(3), "abcd", "abc"},
		{FixedPrefix(3), "abc", "abc"},
		{FixedPrefix(3), "ab", ""},
		{DelimitedPrefix('/', 2), "user/42/name/x", "user/42/"},
		{DelimitedPrefix('/', 2), "//", "//"},
		{DelimitedPrefix('/', 2), "user/42", ""},
		{NoPrefix(), "abc", ""},
	} {
		if got, ok := c.rule.Of([]byte(c.key)); string(got) != c.want || ok != (c.want != "") {
			t.Errorf("%v of %q = %q, %v; want %q", c.rule, c.key, got, ok, c.want)
		}
	}
}
