// Package cmdline keeps pflag from dropping arguments.
//
// pflag skips any argument that starts with "-test.", taking it for a flag of
// "go test". A command would then succeed without an argument that it was given.
package cmdline

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// Parse is flags.Parse, but an argument that pflag would skip is an error.
func Parse(flags *pflag.FlagSet, args []string) error {
	if err := Check(flags, args); err != nil {
		return err
	}
	return flags.Parse(args)
}

// Check returns an error if flags.Parse would skip one of args. A flag's value,
// and anything after "--", may start with "-test.", since pflag keeps those.
func Check(flags *pflag.FlagSet, args []string) error {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
			if takesValue(flags.Lookup(arg[2:])) {
				i++
			}
		case strings.HasPrefix(arg, "-"):
			rest := trimSwitches(flags, arg[1:])
			if strings.HasPrefix(rest, "test.") {
				return fmt.Errorf("unknown flag: %s", arg)
			}
			if len(rest) == 1 && takesValue(flags.ShorthandLookup(rest)) {
				i++
			}
		}
	}
	return nil
}

// trimSwitches drops the leading one-letter flags that take no value from a
// group such as "vxf". It stops where pflag would start to skip.
func trimSwitches(flags *pflag.FlagSet, letters string) string {
	for letters != "" && !strings.HasPrefix(letters, "test.") {
		flag := flags.ShorthandLookup(letters[:1])
		if flag == nil || takesValue(flag) {
			break
		}
		letters = letters[1:]
	}
	return letters
}

func takesValue(flag *pflag.Flag) bool { return flag != nil && flag.NoOptDefVal == "" }
