package server

import (
	"io"
	"strings"
	"testing"
)

// The check is made on the flags alone, so this opens no socket.
func TestOnlyLoopbackIsServedWithoutAPassword(t *testing.T) {
	for address, isLoopback := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true,
		":1": false, "": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		for _, password := range []string{"", "secret"} {
			t.Setenv(passwordVariable, password)
			_, err := parseFlags([]string{"--dir", "store", "--listen", address}, io.Discard)
			if refused := err != nil && strings.Contains(err.Error(), "needs a password"); refused != (!isLoopback && password == "") || !refused && err != nil {
				t.Errorf("%q with the password %q gave %v", address, password, err)
			}
		}
	}
	t.Setenv(passwordVariable, "")
	o, err := parseFlags([]string{"--dir", "store"}, io.Discard)
	if must(t, err); o.address.String() != "127.0.0.1:6379" {
		t.Errorf("the default address is %v", o.address)
	}
}
