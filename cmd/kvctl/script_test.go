// These tests run kvctl as its users do.

package main_test

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/ctl"
	"github.com/siftkv/siftkv/kv"
)

func TestMain(m *testing.M) {
	// Under -race, a process that succeeds otherwise waits a second to exit.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	testscript.Main(m, map[string]func(){
		"kvctl": func() { os.Exit(ctl.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Setup: func(env *testscript.Env) error {
			env.Values[heldStore{}] = &heldStore{}
			return nil
		},
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "flip": flip, "hold": hold, "held": held, "expired": expired},
	})
}

// exits CODE PROGRAM ARG... is exec with a check of the exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// flip FILE OFFSET damages one byte.
func flip(ts *testscript.TestScript, _ bool, args []string) {
	offset, err := strconv.Atoi(args[1])
	ts.Check(err)
	data := []byte(ts.ReadFile(args[0]))
	data[offset] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

type heldStore struct{ db *kv.DB }

// hold DIR keeps a store open until the script ends, as a running program would.
func hold(ts *testscript.TestScript, _ bool, args []string) {
	db, err := kv.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	ts.Value(heldStore{}).(*heldStore).db = db
	ts.Defer(func() { ts.Check(db.Close()) })
}

// held flush, or held delete-prefix PREFIX, acts as the program that hold stands for.
func held(ts *testscript.TestScript, _ bool, args []string) {
	db := ts.Value(heldStore{}).(*heldStore).db
	if args[0] == "flush" {
		ts.Check(db.Flush())
	} else {
		ts.Check(db.DeleteRange(kv.Prefix([]byte(args[1]))))
	}
}

// expired DIR KEY makes a store whose log has a key that expired in 2001.
func expired(ts *testscript.TestScript, _ bool, args []string) {
	db, err := kv.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	ts.Check(errors.Join(db.PutUntil([]byte(args[1]), []byte("v"), time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)), db.Close()))
}
