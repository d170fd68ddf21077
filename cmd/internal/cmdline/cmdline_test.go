package cmdline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/internal/cmdline"
)

func TestNoArgumentIsDropped(t *testing.T) {
	for line, want := range map[string]string{
		"a -test.a":          "unknown flag: -test.a",
		"-test.v=true a":     "unknown flag: -test.v=true",
		"--quiet -test.a":    "unknown flag: -test.a",
		"-q -test.a":         "unknown flag: -test.a",
		"-qtest.a":           "unknown flag: -qtest.a",
		"--name=x -test.a":   "unknown flag: -test.a",
		"-nx -test.a":        "unknown flag: -test.a",
		"--name -- -test.a":  "unknown flag: -test.a",
		"--name -test.a b":   `"-test.a" [b]`,
		"-qn -test.a":        `"-test.a" []`,
		"-ntest.a":           `"test.a" []`,
		"a - -- -test.a -q":  `"" [a - -test.a -q]`,
		"test.a --name=-x b": `"-x" [test.a b]`,
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.BoolP("quiet", "q", false, "")
		name := flags.StringP("name", "n", "", "")
		err := cmdline.Parse(flags, strings.Fields(line))
		got := fmt.Sprintf("%q %v", *name, flags.Args())
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
